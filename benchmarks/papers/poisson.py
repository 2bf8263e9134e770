"""The experiments of Ye and Mateos, "Online Tensor Decomposition and Imputation for Count Data".
Figures go to figures/poisson/."""

from functools import partial
from typing import NamedTuple

import numpy as np

import netmend
from benchmarks import stream_data
from benchmarks.papers.study import run
from netmend.evaluation.baseline import interpolate
from netmend.models.cp.model import khatri_rao

MU = 0.01
STEPS = (0.1, 0.3, 1, 3, 10)  # The paper gives no γ, so Algorithm 1 gets the best of these.
ONLINE = "Algorithm 1"
STYLES = {
    ONLINE: {"color": "C3"},
    "batch, multiplicative": {"color": "C1"},
    "batch, second-order": {"color": "C2", "linestyle": ":"},
    "netmend Stream, CP": {"color": "C0"},
    "netmend Stream": {"color": "C4"},
    "netmend fill": {"color": "black"},
    "interpolation": {"color": "grey", "linestyle": "--"},
}


class Counts(NamedTuple):
    """Time is last. `subspace` is B ⊙ A of the true factors, where there are any."""

    rates: np.ndarray
    observed: np.ndarray
    rank: int
    subspace: np.ndarray | None = None


def synthetic(draw, seen, shape=(20, 15, 400), rank=10):
    """Section 4.1: uniform factors, scaled to a mean rate of 100."""
    rng = np.random.default_rng([0xDA7A, draw])
    factors = [rng.random((length, rank)) for length in shape]
    rates = netmend.Model(factors).to_array()
    rates *= 100 / rates.mean()
    observed = np.where(rng.random(shape) < seen, rng.poisson(rates), np.nan)
    return Counts(rates, observed, rank, khatri_rao(factors[:2]))


def subspace_error(counts, sides):
    """The share of the true subspace's norm that lies outside the estimated one."""
    if counts.subspace is None:
        return None
    found = khatri_rao([side[:, : counts.rank].astype(np.float64) for side in sides])
    outside = counts.subspace - found @ np.linalg.lstsq(found, counts.subspace)[0]
    return np.linalg.norm(outside) / np.linalg.norm(counts.subspace)


def batch(counts, solver, sweeps):
    """Eq. 8."""
    settings = {"ridge": MU, "smooth": 0, "solver": solver, "max_sweeps": sweeps, "tol": 1e-6}
    model = netmend.decompose(
        counts.observed, counts.rank, loss=netmend.Poisson(), **settings
    ).model
    return model.to_array(), [subspace_error(counts, model.factors[:2])] * counts.rates.shape[-1]


def online(counts, cp=True, **settings):
    """The estimate of each slot just after learning from it."""
    model = {"rank": counts.rank, "loss": netmend.Poisson()} if cp else {}
    stream, slots, errors = netmend.Stream(**model, **settings), [], []
    for slot in np.moveaxis(counts.observed, -1, 0):
        stream.update(slot)
        slots.append(stream.fitted())
        # A stream has no public view of its factors.
        errors.append(
            subspace_error(counts, stream._core.trackers[0].model.sides()) if cp else None
        )
    return np.stack(slots, axis=-1), errors


def summary(draws, method):
    """Each slot's errors, averaged over the draws, and one frame of the last draw."""
    relative, subspace = [], []
    for counts in draws():
        estimate, outside = method(counts)
        misses, sizes = (
            np.linalg.norm(x, axis=(0, 1)) for x in (estimate - counts.rates, counts.rates)
        )
        relative.append(misses / sizes)
        subspace.append(outside)
    known = subspace[0] and subspace[0][0] is not None
    return {
        "relative": np.mean(relative, axis=0),
        "subspace": np.mean(subspace, axis=0) if known else None,
        "frame": frame(estimate),
    }


def frame(video):
    """The paper's frame 200 of 300."""
    return video[..., 2 * video.shape[-1] // 3 - 1]


def results(study, title, draws, sweeps):
    def result(name, method):
        return study.result(f"{title} {name}", partial(summary, draws, method))

    tried = {
        step: result(f"{ONLINE} {step}", partial(online, solver="sgd", step=step))
        for step in study.size(STEPS, STEPS[3:4])
    }
    step = min(tried, key=lambda step: np.mean(tried[step]["relative"][-100:]))
    print(f"{title}: the best step of Algorithm 1 is {step}\n")
    others = {
        "batch, multiplicative": partial(
            batch, solver="multiplicative", sweeps=study.size(sweeps, 20)
        ),
        "batch, second-order": partial(batch, solver="newton", sweeps=study.size(100, 20)),
        "netmend Stream, CP": online,
        "netmend Stream": partial(online, cp=False),
        "netmend fill": lambda counts: (netmend.fill(counts.observed).values, None),
        "interpolation": lambda counts: (interpolate(counts.observed), None),
    }
    return {ONLINE: tried[step]} | {name: result(name, method) for name, method in others.items()}


def draw_curves(axes, found, kind, title):
    for name, own in found.items():
        if own[kind] is not None:
            axes.semilogy(own[kind], label=name, **{"linewidth": 1} | STYLES[name])
    axes.set(title=title, xlabel="slot", ylabel=f"{kind} error")


def tabulate(study, name, by_share, kind):
    """The mean error around slot 150, where the paper says it has converged, and at the end."""
    middle = study.size(150, 20)
    spans = {f"slot {middle}": np.s_[middle - 10 : middle + 11], "last 20": np.s_[-20:]}
    headings = [f"{seen:.0%} seen: {span}" for seen in by_share for span in spans]
    rows = [
        [
            method,
            *(np.mean(own[method][kind][s]) for own in by_share.values() for s in spans.values()),
        ]
        for method, first in by_share[1.0].items()
        if first[kind] is not None
    ]
    study.table(name, ["", *headings], rows)


def simulation(study):
    """Fig. 1a and 1b: ten draws of a 20 × 15 × 400 tensor of rank 10, fully and half observed."""
    make = study.size(synthetic, partial(synthetic, shape=(8, 6, 60), rank=3))

    def draws(seen):
        return (make(draw, seen) for draw in range(study.size(10, 1)))

    by_share = {
        seen: results(study, f"synthetic {seen}", partial(draws, seen), 1000) for seen in (1.0, 0.5)
    }
    with study.figure("fig1ab-synthetic", 2, 2, size=(5, 3)) as grid:
        for row, kind in zip(grid, ("relative", "subspace"), strict=True):
            for axes, (seen, found) in zip(row, by_share.items(), strict=True):
                draw_curves(axes, found, kind, f"{seen:.0%} seen")
            tabulate(study, f"synthetic-{kind}", by_share, kind)


def solar(study):
    """Fig. 1c and 2: a solar flare video with Poisson noise, fully and 10% seen, at rank 20."""

    def video(seen):
        if study.quick:
            return [synthetic(0, seen, (12, 12, 45), 2)._replace(subspace=None)]
        case = stream_data.solar(seen)
        return [Counts(case.truth, case.observed, 20)]

    by_share = {
        seen: results(study, f"solar {seen}", partial(video, seen), 500) for seen in (1.0, 0.1)
    }
    with study.figure("fig1c-solar", 1, 2, size=(5, 3.5)) as (row,):
        for axes, (seen, found) in zip(row, by_share.items(), strict=True):
            draw_curves(axes, found, "relative", f"{seen:.0%} seen")
    with study.figure("fig2-frames", 2, 2 + len(STYLES), size=(1.9, 1.9)) as grid:
        for row, (seen, found) in zip(grid, by_share.items(), strict=True):
            (counts,) = video(seen)
            frames = {"true": frame(counts.rates), f"{seen:.0%} seen": frame(counts.observed)}
            frames |= {name: own["frame"] for name, own in found.items()}
            for axes, (title, image) in zip(row, frames.items(), strict=True):
                axes.imshow(image, cmap="inferno", vmin=0, vmax=frames["true"].max())
                axes.set_title(title, fontsize=9)
                axes.set_axis_off()
    tabulate(study, "solar", by_share, "relative")


def main(argv=None):
    return run("poisson", __doc__, {"simulation": simulation, "solar": solar}, argv)


if __name__ == "__main__":
    main()
