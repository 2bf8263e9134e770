"""Fills with totals on real traces, beside two plainer uses of them. Exits 1 on a missed target.

    python -m benchmarks.totals            # everything; about five minutes
    python -m benchmarks.totals accuracy --other-weeks

A case is "<network>/<pattern>/<totals>". `edge` gives each router's ingress and egress, and `links`
adds every link's load. The totals are derived from the real matrix, not separately measured, and
then spoiled as real ones are: each reads up to 8% high, has 1% noise, and lacks 3% of its
readings. The pattern `week` is FlowTM's protocol: the last week is unmeasured, the totals exact.

Both peers are told each total's true gain and noise. "scaled" is interpolation scaled to the
totals by iterative proportional fitting. "reweighted" conditions the fill without totals on them,
slot by slot, with Student-t errors.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import polars as pl

import netmend
from benchmarks import cases
from benchmarks.harness import Line, parser_for, report, simulated_traffic
from benchmarks.meters import peak_bytes
from netmend.evaluation.baseline import interpolate

# The slots on which the method's constants were chosen, and others.
SPANS = {"geant": (7300, 8644), "abilene": (10080, 12096), "week": (0, 16 * 2016)}
OTHER_SPANS = {"geant": (5300, 6644), "abilene": (36288, 38304), "week": (7 * 2016, 13 * 2016)}
DAY = {"geant": 96, "abilene": 288}
PATTERNS = ("sample10", "sample30", "outage", "blackout", "tail", "pairs")
CASES = [*map("/".join, product(DAY, PATTERNS, ("edge", "links"))), "abilene/week/links"]


class TotalsCase(NamedTuple):
    """`totals` has shape (totals, slots), and `weights` (totals, origins, destinations)."""

    case: cases.Case
    totals: np.ndarray
    weights: np.ndarray
    gains: np.ndarray

    def fill(self, totals=None):
        given = netmend.Totals(self.totals if totals is None else totals, self.weights)
        return netmend.fill(self.case.observed, period=self.case.period, totals=given)


def edge_weights(nodes):
    rows = np.eye(nodes)[:, :, None] * np.ones(nodes)
    return np.concatenate([rows, rows.transpose(0, 2, 1)])


def kept(shape, pattern, day, seed):
    """Which cells stay observed. Outages last half a day, and blackouts two hours."""
    rng, slots = np.random.default_rng(seed), np.arange(shape[-1])
    if pattern.startswith("sample"):
        return rng.random(shape) < int(pattern.removeprefix("sample")) / 100
    if pattern == "pairs":
        return rng.random((*shape[:-1], 1)) >= 0.2
    if pattern == "tail":
        return (rng.permutation(shape[0]) % 2 == 0)[:, None, None] | (slots < len(slots) - day)
    if pattern == "week":
        return slots < len(slots) - 7 * day
    devices, length = (shape[0], day // 2) if pattern == "outage" else (1, day // 12)
    return (rng.random((devices, slots[-1] // length + 1)) >= 0.2)[:, None, slots // length]


def make(name, args):
    network, pattern, kind = name.split("/")
    seed, rng = 1 + 2 * args.other_weeks, np.random.default_rng([1 + 2 * args.other_weeks, 9])
    if args.quick:
        truth, day = simulated_traffic(), 24
    else:
        span = (OTHER_SPANS if args.other_weeks else SPANS)[
            "week" if pattern == "week" else network
        ]
        truth, day = np.nan_to_num(cases.trace(network)["x"][..., slice(*span)]), DAY[network]
    weights = edge_weights(len(truth))
    if kind == "links" and not args.quick:
        weights = np.concatenate([weights, cases.trace(f"{network}_routing")["routing"]])
    totals, gains = np.tensordot(weights, truth), np.ones((len(weights), 1))
    if pattern != "week":
        gains = rng.uniform(1, 1.08, gains.shape)
        totals *= gains * rng.normal(1, 0.01, totals.shape)
        totals[rng.random(totals.shape) < 0.03] = np.nan
    observed = np.where(kept(truth.shape, pattern, day, seed), truth, np.float32("nan"))
    return TotalsCase(cases.Case(truth, observed, day), totals, weights, gains)


def scaled(problem):
    observed = problem.case.observed.reshape(-1, problem.totals.shape[1])
    columns = np.isnan(observed).any(axis=0)
    whole, shares = interpolate(observed), problem.weights.reshape(len(problem.totals), -1)
    known = np.nan_to_num(observed[:, columns])
    fills = (whole[:, columns] + 1e-6) * np.isnan(observed[:, columns])
    wanted = np.maximum((problem.totals / problem.gains)[:, columns] - shares @ known, 1e-6)
    for _, (share, want) in product(range(10), zip(shares, wanted, strict=True)):
        members = np.flatnonzero(share)
        ratio = np.nan_to_num(want / (share[members] @ fills[members] + 1e-12), nan=1)
        fills[members] *= ratio ** share[members, None]
    whole[:, columns] = known + fills
    return whole.reshape(problem.case.truth.shape)


def reweighted(problem, plain, noise):
    shares = problem.weights.reshape(len(problem.totals), -1)
    fills = plain.values.reshape(shares.shape[1], -1).astype(float)
    variances = ((plain.upper - plain.lower).reshape(fills.shape).astype(float) / 3.3) ** 2
    for slot in np.flatnonzero(variances.any(axis=0)):
        totals, gaps = problem.totals[:, slot] / problem.gains[:, 0], variances[:, slot] > 0
        own, totals = shares[totals > 0], totals[totals > 0]
        left, own = totals - own @ fills[:, slot], own[:, gaps]
        variance = variances[gaps, slot]
        for _ in range(5):
            covariance = (own * variance) @ own.T + np.diag((noise * totals) ** 2)
            move = variance * (np.linalg.solve(covariance, left) @ own)
            variance = (3 * variances[gaps, slot] + move**2) / 4
        fills[gaps, slot] = np.maximum(fills[gaps, slot] + move, 0)
    return fills.reshape(plain.values.shape)


def accuracy(args):
    for name in CASES[4:6] if args.quick else CASES:
        case = (problem := make(name, args)).case
        plain, filled = netmend.fill(case.observed, period=case.period), problem.fill()
        peer = reweighted(problem, plain, 0.001 if "week" in name else 0.01)
        scores = [case.score(x) for x in (filled.values, plain.values, scaled(problem), peer)]
        inside = (filled.lower <= case.truth) & (case.truth <= filled.upper)
        covered, method = inside[case.hidden & (case.truth > 0)].mean(), _method(filled)
        print(f"{name}: with totals, without, scaled, reweighted")
        for score, label in {"ter": "L2", "nmae": "L1", "ter_big": "top decile"}.items():
            print(f"  {label:<12}" + "".join(f"{each[score]:8.3f}" for each in scores))
        stated = method.unseen_error if "pairs" in name else method.accuracy.expected.l1
        yield Line("L1 stated / real", stated / scores[0]["nmae"])
        if "pairs" in name:
            yield Line("covered", covered)
            continue
        yield Line("covered, off 90.5% by", abs(covered - 0.905), "≤", 0.055)
        for score, label in {"ter": "L2", "nmae": "L1"}.items():
            yield Line(f"{label} / reweighted", scores[0][score] / scores[3][score], "<", 1)
        if name == "geant/sample10/edge":
            yield Line("top decile", scores[0]["ter_big"], "<", 0.08)
        if "week" in name:
            yield Line("L1; FlowTM's paper has 0.19", scores[0]["nmae"], "≤", 0.18)


def wrong(args):
    """Totals that belong to something else."""
    rng = np.random.default_rng(3)
    for pattern in ["outage"] if args.quick else ["sample10", "outage", "blackout", "pairs"]:
        case, totals, *_ = problem = make(f"geant/{pattern}/edge", args)
        plain = case.score(netmend.fill(case.observed, period=case.period).values)
        other = make("abilene/outage/links", args).totals[::-1]
        kinds = {
            "shuffled in time": rng.permutation(totals, axis=1),
            "in the wrong order": np.roll(totals, 1, axis=0),
            "of another network": other[: len(totals), : totals.shape[1]],
        }
        for kind, spoiled in kinds.items():
            score = case.score((filled := problem.fill(spoiled)).values)
            worst = max(score[name] / plain[name] for name in ("ter", "nmae"))
            yield Line(f"{pattern}, {kind}: error / none", worst, "≤", 1.05)
            yield Line(
                "  share named", len(_method(filled).totals.disagreeing) / len(totals), "≥", 0.1
            )


def speed(args):
    for name in ["geant/sample30/edge", "geant/sample30/links"]:
        case = (problem := make(name, args)).case
        problem.fill()
        times = [time.process_time()]
        for call in (lambda c=case: netmend.fill(c.observed, period=c.period), problem.fill):
            call()
            times.append(time.process_time())
        plain, both = np.diff(times)
        yield Line(f"{name}: CPU time / without totals", both / plain, "≤", 1.5)


def large(args):
    """A simulated week of 100 routers and 400 links, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield from pool.submit(_large, *((8, 96) if args.quick else (100, 2016))).result()


def _large(nodes, slots):
    from netmend.parsing.options import Reading
    from netmend.sources.totals.labels import Labels
    from netmend.sources.totals.routing import by_topology

    ends = [(str(n), str((n + step) % nodes)) for n in range(nodes) for step in (1, nodes // 8 + 1)]
    topology = pl.DataFrame(ends, ["from", "to"], orient="row")
    links = Labels(("from", "to"), [*ends, *(link[::-1] for link in ends)])
    pairs = Labels(("origin", "destination"), list(product(map(str, range(nodes)), repeat=2)))
    routes, weights = (
        by_topology(links, pairs, topology, Reading()),
        np.zeros((4 * nodes, nodes**2)),
    )
    weights[routes.totals, routes.series] = routes.shares
    weights = np.concatenate([edge_weights(nodes), weights.reshape(-1, nodes, nodes)])
    truth = simulated_traffic(nodes, slots, slots // 7)
    totals = np.tensordot(weights.astype(np.float32), truth)
    totals *= np.random.default_rng(0).normal(1.04, 0.01, totals.shape)
    observed = np.where(kept(truth.shape, "sample30", slots // 7, 1), truth, np.float32("nan"))
    problem = TotalsCase(cases.Case(truth, observed, slots // 7), totals, weights, np.ones(1))
    began, cpu = time.perf_counter(), time.process_time()
    filled = problem.fill()
    return [
        Line("seconds", time.perf_counter() - began, "<", 120),
        Line("CPU seconds", time.process_time() - cpu),
        Line("GB", peak_bytes() / 1e9, "<", 4),
        Line("L1", problem.case.score(filled.values)["nmae"]),
        Line("L1 stated without totals", _method(filled).totals.without.l1),
    ]


def _method(filled):
    return filled.summary.columns["value"].method


PARTS = {part.__name__: part for part in (accuracy, wrong, speed, large)}


def main(argv=None):
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--other-weeks", action="store_true", help="weeks and gaps not tuned on")
    args = parser.parse_args(argv)
    lines = (line for name in args.parts for line in PARTS[name](args))
    return int(sum(report([[line]], not args.quick) for line in lines) > 0)


if __name__ == "__main__":
    sys.exit(main())
