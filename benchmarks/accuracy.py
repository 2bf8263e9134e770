"""The default fill on real traces, beside the best peer of each case. Exits 1 on a missed target.

    python -m benchmarks.accuracy            # everything; about fifteen minutes
    python -m benchmarks.accuracy promises   # one part

best_peers.csv records, for each case and score, the least error of the peers that
docs/benchmarks.md names, on the same masks.
"""

import csv
import sys
import time
import tracemalloc
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

import netmend
from benchmarks import cases, peers
from benchmarks.harness import Line, parser_for, report
from benchmarks.probes import fresh_fill
from netmend.evaluation.baseline import interpolate

SCORES = ("ter", "ter_big", "nmae")
MEAN_TARGETS = {"ter": 0.88, "ter_big": 0.90, "nmae": 0.85}
LEAST_RATIO = 0.5  # no case counts for less in a mean, so that an easy one cannot carry the rest
FEW_GAPS = ("tail", "long", "pairs")
IMPUTER_CASES = ["geant_ports/sample90", "geant_ports/long", "esnet/outage", "servers/sample90"]
PERCENTILE_CASES = [
    f"{name}/{pattern}"
    for name in ("geant", "abilene", "meta_pod_b")
    for pattern in ("sample30", "outage")
]
TOTAL_CASES = ["geant/sample30", "seattle_rtt/sample30", "nyc_taxi/sample30"]


def interval_ratio(case, filled):
    """Our Winkler score over that of interpolation given each series' true 5% and 95% errors."""

    def winkler(truth, low, high):
        outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
        return np.sum(high - low + 20 * outside, dtype=float)

    scores, slots = [], np.arange(case.truth.shape[-1])
    arrays = (case.truth, case.observed, case.hidden, filled.lower, filled.upper)
    for truth, observed, hidden, low, high in zip(
        *(a.reshape(-1, len(slots)) for a in arrays), strict=True
    ):
        if (seen := observed == observed).any() and hidden.sum() >= 20:
            line = np.interp(slots[hidden], slots[seen], observed[seen])
            bounds = line + np.quantile(truth[hidden] - line, [[0.05], [0.95]])
            ours = winkler(truth[hidden], low[hidden], high[hidden])
            scores.append((ours, winkler(truth[hidden], *np.maximum(bounds, 0))))
    return np.divide(*np.sum(scores, axis=0))


def measure(case):
    """Every figure of one default fill."""
    began = time.process_time()
    filled = netmend.fill(case.observed, period=case.period)
    seconds, hidden = time.process_time() - began, case.hidden
    inside = ((filled.lower <= case.truth) & (case.truth <= filled.upper))[hidden]
    fills, score = filled.values[hidden], case.score(filled.values)
    return filled, score | {
        "seconds": seconds,
        "covered": inside.mean(),
        "top covered": inside[fills >= np.quantile(fills, 0.9)].mean(),
        "total": fills.sum(dtype=float) / case.truth[hidden].sum(dtype=float) - 1,
        "foretold": filled.summary.accuracy.expected.l1 / score["nmae"],
    }


@cache
def figures(name):
    case = cases.make(name)
    filled, found = measure(case)
    if not name.endswith("/pairs"):
        found["interval"] = interval_ratio(case, filled)
        found["interpolation"] = found["nmae"] / case.score(interpolate(case.observed))["nmae"]
    if name in PERCENTILE_CASES:
        varied = np.nansum(case.truth, axis=-1) > 0
        misses = (
            filled.quantile(0.95).value[varied] / np.nanquantile(case.truth[varied], 0.95, -1) - 1
        )
        found |= {"p95": np.median(misses), "p95 size": np.median(np.abs(misses))}
    return found


def scoreboard():
    """72 cases; in brackets, the ratio to the best peer"""
    with Path(__file__).with_name("best_peers.csv").open() as lines:
        best = {row["case"]: row for row in csv.DictReader(lines)}
    print("| case | best peer (L2) | L2 | top decile | L1 | intervals hold | stated L1 / true |")
    print("|---" * 7 + "|")
    rows = {}
    for name in cases.CASES:
        found = figures(name)
        ratios = {score: found[score] / float(best[name][score]) for score in SCORES}
        stated = "" if name.endswith("/pairs") else f"{found['foretold']:.2f}"
        cells = [f"{found[score]:.3f} ({ratios[score]:.2f})" for score in SCORES]
        print(
            "|",
            " | ".join([name, best[name]["peer"], *cells, f"{found['covered']:.0%}", stated]),
            "|",
            flush=True,
        )
        rows[name] = found | ratios
    yield from verdicts(rows)


def verdicts(rows):
    """`rows` has each case's figures, with its errors as ratios to the best peer's."""
    gaps = [row for name, row in rows.items() if not name.endswith("/pairs")]
    for score, target in MEAN_TARGETS.items():
        mean = geometric_mean(max(row[score], LEAST_RATIO) for row in gaps)
        yield Line(f"mean ratio, {score}", mean, "≤", target)
    to_line = geometric_mean(max(row["interpolation"], LEAST_RATIO) for row in gaps)
    yield Line("mean ratio of L1 to interpolation's", to_line)
    yield Line("mean ratio, interval", geometric_mean(row["interval"] for row in gaps), "≤", 0.95)
    behind = np.array([max(row["ter"], row["nmae"]) for row in rows.values()])
    yield Line("share of cases lost by over 3%", np.mean(behind > 1.03), "≤", 0.06)
    yield Line("worst ratio", behind.max(), "≤", 1.2)
    misstated = np.array([max(row["foretold"], 1 / row["foretold"]) for row in gaps])
    yield Line("share of stated errors off by over 25%", np.mean(misstated > 1.25), "≤", 0.1)
    yield Line("worst factor of a stated error", misstated.max(), "≤", 1.8)
    for few, (least, most) in ((False, (0.86, 0.95)), (True, (0.8, 0.98))):
        group = [row for name, row in rows.items() if name.endswith(FEW_GAPS) == few]
        which = "few gaps" if few else "many gaps"
        yield Line(f"least coverage, {which}", min(row["covered"] for row in group), "≥", least)
        yield Line(f"most coverage, {which}", max(row["covered"] for row in group), "≤", most)
        if not few:
            yield Line("  of large fills", min(row["top covered"] for row in group), "≥", 0.78)
    busy = [abs(row["total"]) for name, row in rows.items() if name.endswith("/busy")]
    yield Line("worst error of the total under load", max(busy), "≤", 0.05)


def beside_imputer(case):
    ours, theirs = measure(case)[1], peers.iterative_imputer(case.observed)
    return ours["nmae"], case.score(theirs.estimate)["nmae"], ours["seconds"], theirs.seconds


def imputer():
    """scikit-learn's IterativeImputer, run beside the fill"""
    netmend.fill(cases.simulated("outage").observed)  # Loads the kernels.
    for name in IMPUTER_CASES:
        ours, theirs, our_seconds, their_seconds = beside_imputer(cases.make(name))
        yield Line(f"{name}: L1", ours)
        yield Line("  the imputer's", theirs)
        yield Line("  CPU seconds", our_seconds)
        yield Line("  the imputer's", their_seconds)


def ties():
    """twins among many ports, and the cost of ten times the ports"""
    netmend.fill(cases.simulated("outage").observed)
    costs = []
    for links in (1_000, 10_000):
        case = cases.twin_ports(links)
        tracemalloc.start()
        filled, found = measure(case)
        costs.append([found["seconds"], tracemalloc.get_traced_memory()[1]])
        tracemalloc.stop()
        (column,) = filled.summary.columns.values()
        twins = sum(abs(tie.series - tie.relative) == links for tie in column.method.ties)
        yield Line(
            f"{2 * links:,} ports: share whose far end is named", twins / links / 2, "≥", 0.99
        )
        yield Line(
            "  L1 over interpolation's",
            found["nmae"] / case.score(interpolate(case.observed))["nmae"],
        )
        yield Line("  CPU seconds", found["seconds"])
    for name, growth in zip(("time", "memory"), np.divide(*costs[::-1]), strict=True):
        yield Line(f"{name} for ten times the ports", growth, "≤", 12)


def promises():
    """large values, corrupt slots, totals, expectiles and percentiles"""
    yield Line("top decile, geant/sample10", figures("geant/sample10")["ter_big"], "<", 0.2)
    corrupted = measure(cases.with_corrupt_slots())[1]
    for score in ("ter", "nmae"):
        rise = corrupted[score] / figures("geant/sample30")[score]
        yield Line(f"{score} with corrupt slots over without", rise, "≤", 1.1)
    case = cases.make("geant/sample90")
    scorable = netmend.fill(case.observed, period=case.period, exclude=np.isnan(case.truth))
    stated = scorable.summary.accuracy.expected.l1 / case.score(scorable.values)["nmae"]
    yield Line("stated / true L1, geant/sample90 less its own gaps", stated)
    for name in TOTAL_CASES:
        yield Line(f"error of the total, {name}", abs(figures(name)["total"]), "≤", 0.03)
        case = cases.make(name)
        leaning = netmend.fill(case.observed, period=case.period, expectile=0.9).values
        misses = (case.truth - leaning)[case.hidden]
        share = misses[misses > 0].sum() / np.abs(misses).sum()
        yield Line("  underestimates at expectile 0.9", share, "≥", 0.05)
        yield Line("  the same", share, "≤", 0.17)
    for name in PERCENTILE_CASES:
        yield Line(f"bias of 95th percentiles, {name}", abs(figures(name)["p95"]), "≤", 0.01)
        yield Line("  median size of their errors", figures(name)["p95 size"])


def speed():
    """the whole fill of geant/sample30, beside pyttb's one fit"""
    case = cases.make("geant/sample30")
    with TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "input.npy"), case.observed)
        seconds, megabytes = fresh_fill(path, case.period)
    scaled = case.observed / np.sqrt(np.nanmean(case.observed.astype(float) ** 2))
    peer = peers.pyttb_expectile(scaled, 35, 0.9, 200, 0).seconds
    yield Line("seconds", seconds)
    yield Line("share of pyttb's time", seconds / peer, "≤", 0.25)
    yield Line("peak megabytes", megabytes, "<", 1500)
    times = []
    for pattern in ("sample30", "sample90") * 3:
        small = cases.simulated(pattern, nodes=12, slots=288).observed
        began = time.perf_counter()
        netmend.fill(small)
        times.append(time.perf_counter() - began)
    yield Line("seconds for 12 × 12 × 288", np.median(times), "<", 0.5)


PARTS = {part.__name__: part for part in (scoreboard, promises, imputer, ties, speed)}


def main(argv=None) -> int:
    arguments, misses = parser_for(__doc__, PARTS).parse_args(argv), 0
    if arguments.quick:
        case = cases.simulated()
        filled, found = measure(case)
        found["interval"] = interval_ratio(case, filled)
        return report([[Line(*figure) for figure in found.items()]], judged=False)
    for name in arguments.parts:
        print(f"{name}: {PARTS[name].__doc__}", flush=True)
        misses += report([list(PARTS[name]())], judged=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
