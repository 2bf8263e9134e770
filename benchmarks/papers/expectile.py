"""The experiments of Xie et al., "Expectile Tensor Completion to Recover Skewed Network
Monitoring Data". ETC is the paper's algorithm. Figures go to figures/expectile/."""

from functools import partial

import numpy as np

from benchmarks.papers import expectile_methods as methods
from benchmarks.papers.expectile_methods import PEERS, YARDSTICKS
from benchmarks.papers.study import run

WEEKS = ("GÉANT", "raw GÉANT", "Abilene")
WEIGHTS = (0.1, 0.25, 0.5, 0.75, 0.9)
BANDS = {"top_decile": 0.9, "bottom_decile": 0.1}  # and the weight that the paper uses for each
KEPT = (10, 20, 30, 50)
RATES = (1e-5, 1.5e-4, 1e-3, 1e-2)  # the two ends of the paper's range, then larger ones
STYLES = {
    "interpolation": {"color": "grey", "linestyle": "--", "zorder": 3},
    "netmend fill": {"color": "black", "linewidth": 2},
}


def etc(w, **settings):
    name = ", ".join([f"ETC, w = {w}", *(f"{key} {value}" for key, value in settings.items())])
    return {name: partial(methods.etc, w=w, **settings)}


def sgd(w, rate):
    name = f"SGD, rate {rate:g}" if w is None else f"ESGD, w = {w}, rate {rate:g}"
    return {name: partial(methods.sgd, w=w, rate=rate)}


def results(study, trace, contenders, kept=30):
    def compute(method):
        return methods.sample(trace, kept, study.quick).summary(method)

    return {
        name: study.result(f"{trace} {kept} {name}", partial(compute, method))
        for name, method in contenders.items()
    }


def result(study, trace, contender):
    (only,) = results(study, trace, contender).values()
    return only


def score(found, band, name="ter"):
    return np.nan if found.get("diverged") else found[band][name]


def words(band):
    return band.replace("_", " ")


def by_trace(study, name, contenders, columns, kept=30, traces=WEEKS):
    """A table with a row for each method and, for each trace, the given columns."""
    found = [results(study, trace, contenders, kept) for trace in traces]
    headings = [f"{trace}: {title}" for trace in traces for title in columns]
    rows = [[m, *(read(own[m]) for own in found for read in columns.values())] for m in contenders]
    study.table(name, ["", *headings], rows)


def draw_yardsticks(study, axes, trace, read):
    for name, found in results(study, trace, YARDSTICKS).items():
        axes.axhline(read(found), label=name, **STYLES[name])


TOP, BOTTOM = (partial(score, band=band) for band in BANDS)


def headline(study):
    """The abstract's claim, on the whole trace with 10% kept."""
    contenders = etc(0.9) | {"CP-opt": PEERS["CP-opt"]} | YARDSTICKS
    contenders["netmend decompose, w = 0.9"] = partial(methods.smoothed, w=0.9)
    by_trace(
        study, "headline", contenders, {"top TER": TOP}, 10, ("whole GÉANT", "whole raw GÉANT")
    )


def ridge(study):
    """Whether the outcome hangs on the λ that the paper leaves open."""
    contenders = etc(0.9, ridge=0) | etc(0.9, ridge=0.01) | etc(0.9) | etc(0.9, ridge=1)
    by_trace(study, "ridge", contenders | etc(0.9, ridge=10) | YARDSTICKS, {"top TER": TOP}, 10)


def residuals(study):
    """Fig. 5: the mean residual of hidden cells against their value."""
    contenders = sgd(None, 1.5e-4) | etc(0.9) | YARDSTICKS
    with study.figure("fig05-residuals", 1, 3) as (row,):
        for axes, trace in zip(row, WEEKS, strict=True):
            for name, found in results(study, trace, contenders).items():
                if not found.get("diverged"):
                    gaps = np.subtract(found["sizes"], found["estimates"])
                    axes.plot(found["sizes"], gaps, marker=".", label=name, **STYLES.get(name, {}))
            axes.set(title=trace, xscale="log", xlabel="value / RMS", ylabel="value − estimate")

    def ratio(found, bins):
        if not found.get("diverged"):
            return sum(found["estimates"][bins]) / sum(found["sizes"][bins])

    columns = {"top": partial(ratio, bins=np.s_[-2:]), "bottom": partial(ratio, bins=np.s_[:2])}
    by_trace(study, "bias", contenders, columns)


def rank(study):
    """Fig. 8: the squared error over all cells, as a share of their sum of squares."""
    ranks = study.size((5, 10, 20, 35, 50), (2, 4))
    with study.figure("fig08-rank", 1, 3) as (row,):
        for axes, trace in zip(row, WEEKS, strict=True):
            losses = [result(study, trace, etc(0.5, rank=rank))["loss"] for rank in ranks]
            axes.plot(ranks, losses, marker="o", label="ETC, w = 0.5")
            draw_yardsticks(study, axes, trace, lambda found: found["loss"])
            axes.set(title=trace, xlabel="rank", ylabel="relative squared error", ylim=0)
    contenders = {name: own for rank in ranks for name, own in etc(0.5, rank=rank).items()}
    by_trace(study, "rank", contenders | YARDSTICKS, {"loss": lambda found: found["loss"]})


def convergence(study):
    """Fig. 9: the error on kept and on hidden cells, sweep by sweep."""
    with study.figure("fig09-convergence", 2, 3) as grid:
        for (kept, hidden), trace in zip(grid.T, WEEKS, strict=True):
            for w in WEIGHTS:
                sweeps, ser, ter = np.transpose(result(study, trace, etc(w))["curve"])
                kept.loglog(sweeps, ser, label=f"ETC, w = {w}")
                hidden.semilogx(sweeps, ter, label=f"ETC, w = {w}")
            draw_yardsticks(study, hidden, trace, partial(score, band="all"))
            kept.set(title=trace, ylabel="SER (kept cells)")
            hidden.set(xlabel="sweep", ylabel="TER (hidden cells)", ylim=0)


def weights(study):
    """Figs. 10 and 11: the weight against the error on the top and the bottom decile."""
    with study.figure("fig10-11-weights", 2, 3) as grid:
        for row, band in zip(grid, BANDS, strict=True):
            for axes, trace in zip(row, WEEKS, strict=True):
                for name in ("ser", "ter"):
                    errors = [score(result(study, trace, etc(w)), band, name) for w in WEIGHTS]
                    axes.semilogy(WEIGHTS, errors, marker="o", label=f"ETC, {name.upper()}")
                draw_yardsticks(study, axes, trace, partial(score, band=band))
                axes.set(title=f"{trace}, {words(band)}", xlabel="w", ylabel="error ratio")
    contenders = {name: own for w in WEIGHTS for name, own in etc(w).items()} | YARDSTICKS
    contenders |= {f"netmend fill, w = {w}": partial(methods.default, w=w) for w in (0.1, 0.9)}
    by_trace(study, "weights", contenders, {"top": TOP, "bottom": BOTTOM})


def sampling(study):
    """Fig. 12: the share of cells kept, against the other libraries."""
    shares = study.size(KEPT, (10, 30))
    with study.figure("fig12-sampling", 2, 3) as grid:
        for column, trace in zip(grid.T, WEEKS, strict=True):
            for axes, (band, w) in zip(column, BANDS.items(), strict=True):
                contenders = etc(w) | PEERS | YARDSTICKS
                found = [results(study, trace, contenders, kept) for kept in shares]
                for name in contenders:
                    errors, style = [score(own[name], band) for own in found], STYLES.get(name, {})
                    axes.semilogy(shares, errors, marker=".", label=name.split(",")[0], **style)
                axes.set(title=f"{trace}, {words(band)}, w = {w}", xlabel="% kept", ylabel="TER")
    contenders = etc(0.9) | etc(0.1) | PEERS | YARDSTICKS
    by_trace(study, "sampling", contenders, {"top": TOP, "bottom": BOTTOM}, kept=10)


def distributions(study):
    """Fig. 13: the distribution of the hidden cells' relative errors."""
    with study.figure("fig13-distributions", 2, 3) as grid:
        for row, (band, w) in zip(grid, BANDS.items(), strict=True):
            for axes, trace in zip(row, WEEKS, strict=True):
                for name, found in results(study, trace, etc(w) | PEERS | YARDSTICKS).items():
                    curve = found[band]["percentiles"], methods.PERCENTS / 100
                    axes.semilogx(*curve, label=name.split(",")[0], **STYLES.get(name, {}))
                title = f"{trace}, {words(band)}, w = {w}"
                axes.set(title=title, xlabel="relative error", ylabel="share of cells below")
                axes.set_xlim(left=1e-3)
    medians = [partial(score, band=band, name="median_relative_error") for band in BANDS]
    columns = dict(zip(("top", "bottom"), medians, strict=True))
    by_trace(study, "distributions", etc(0.9) | etc(0.1) | PEERS | YARDSTICKS, columns)


def rates(study):
    """Figs. 14 and 15: the error and the CPU time of SGD and expectile SGD, by learning rate."""
    for figure, label in (("fig14-sgd-error", "TER"), ("fig15-sgd-time", "CPU seconds")):
        with study.figure(figure, 2, 3) as grid:
            for row, (band, w) in zip(grid, BANDS.items(), strict=True):
                read = partial(score, band=band) if label == "TER" else seconds
                for axes, trace in zip(row, WEEKS, strict=True):
                    for name, weight in (("SGD", None), ("ESGD", w)):
                        found = [read(result(study, trace, sgd(weight, rate))) for rate in RATES]
                        axes.loglog(RATES, found, marker="o", label=name)
                    axes.axhline(read(result(study, trace, etc(w))), color="C3", label="ETC")
                    draw_yardsticks(study, axes, trace, read)
                    axes.set(title=f"{trace}, {words(band)}, w = {w}", xlabel="rate", ylabel=label)
                    axes.set_xlim(RATES[0] / 2, RATES[-1] * 2)
    for band, w in BANDS.items():
        rows = {name: m for own in (None, w) for r in RATES for name, m in sgd(own, r).items()}
        columns = {"TER": partial(score, band=band), "s": seconds}
        by_trace(study, f"sgd-{band.split('_')[0]}", rows | etc(w) | YARDSTICKS, columns)
    rows = [
        [f"w = {w}, rate {rate:g}", *(times_sooner(study, trace, w, rate) for trace in WEEKS)]
        for w in reversed(WEIGHTS[::4])
        for rate in RATES
    ]
    study.table("sgd-speed", ["", *WEEKS], rows)


def seconds(found):
    return np.nan if found.get("diverged") else found["seconds"]


def times_sooner(study, trace, w, rate):
    """ESGD's time over the time that ETC takes to reach the same objective."""
    theirs, ours = result(study, trace, sgd(w, rate)), result(study, trace, etc(w))
    if theirs.get("diverged"):
        return None
    below = np.flatnonzero(np.array(ours["history"]) <= theirs["objective"])
    if not len(below):
        return "not reached"
    return float(theirs["seconds"] / (ours["seconds"] * (below[0] + 1) / len(ours["history"])))


PARTS = (headline, ridge, residuals, rank, convergence, weights, sampling, distributions, rates)


def main(argv=None):
    return run("expectile", __doc__, {part.__name__: part for part in PARTS}, argv)


if __name__ == "__main__":
    main()
