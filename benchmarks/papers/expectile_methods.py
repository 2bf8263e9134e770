"""The traces and methods of the expectile paper, and what is kept of each run."""

import time
from dataclasses import asdict
from functools import lru_cache, partial

import numpy as np

import netmend
from benchmarks import cases, peers
from benchmarks.harness import simulated_traffic
from benchmarks.papers.sgd import descend
from netmend.evaluation.baseline import interpolate
from netmend.evaluation.scores import Scorer
from netmend.models.cp.blocks import blocks_of
from netmend.models.cp.driver import Schedule, fit, random_factors
from netmend.models.cp.problem import Problem

RIDGE = 0.1  # The paper gives no λ. The part "ridge" tries others.
TOL = 1e-4
CHECKPOINTS = (1, 2, 5, 10, 20, 50, 100, 200, 300)
PERCENTS = np.arange(1, 100)
SIZE_BINS = 20
GEANT_WEEK = np.s_[..., 1800:2472]  # holds the worst corrupt slot
TRACES = {
    "GÉANT": lambda: cases.load("geant")[GEANT_WEEK],
    "raw GÉANT": lambda: cases.trace("geant")["x"][GEANT_WEEK],
    "Abilene": lambda: cases.load("abilene")[..., :2016],
    "whole GÉANT": lambda: cases.load("geant"),
    "whole raw GÉANT": lambda: cases.trace("geant")["x"],
}


class Sample:
    """A trace with some of its cells kept, divided by their RMS."""

    def __init__(self, trace: str, percent: int, quick: bool) -> None:
        truth = simulated_traffic() if quick else TRACES[trace]().astype(np.float32)
        if quick and "raw" in trace:
            truth[..., 100] *= 1e4
        kept = cases.kept(truth.shape, f"sample{percent}", 0, seed=1)
        self.truth = truth / np.float32(np.sqrt(np.nanmean(truth[kept].astype(np.float64) ** 2)))
        self.observed = np.where(kept, self.truth, np.float32("nan"))
        self.period = 24 if quick else cases.PERIOD["abilene" if trace == "Abilene" else "geant"]
        self.scorer, self.quick = Scorer(self.truth, ~kept), quick
        self.rank = 4 if quick else 35

    def capped(self, iterations: int) -> int:
        return min(iterations, 5) if self.quick else iterations

    def start(self, rank: int) -> netmend.Model:
        """The engine's own random start, which ETC and SGD share."""
        problem = Problem(netmend.Expectile(), rank, 0, 0, True)
        factors = random_factors(blocks_of(self.observed), problem, np.random.default_rng(0))
        return netmend.Model([factor[:, :rank].astype(np.float64) for factor in factors])

    def summary(self, method) -> dict:
        """A method returns its estimate and any facts of its own."""
        began = time.process_time()
        estimate, facts = method(self)
        facts = {"seconds": time.process_time() - began} | facts
        if not np.isfinite(estimate).all():
            return facts | {"diverged": True}
        for band, scores in self.scorer.scores(estimate).items():
            errors = self.scorer.relative_errors(estimate, band)
            facts[band] = asdict(scores) | {"percentiles": np.percentile(errors, PERCENTS)}
        hidden = self.scorer.cells["all"][1]
        by_size = np.array_split(hidden[np.argsort(self.truth.take(hidden))], SIZE_BINS)
        facts["sizes"] = [self.truth.take(cells).mean() for cells in by_size]
        facts["estimates"] = [estimate.take(cells).mean() for cells in by_size]
        facts["loss"] = np.nansum((estimate - self.truth) ** 2) / np.nansum(self.truth**2)
        return facts


sample = lru_cache(maxsize=3)(Sample)


def etc(sample, w, rank=None, ridge=RIDGE):
    """The paper's algorithm, paused at checkpoints to note its errors; it keeps no other state."""
    problem = Problem(netmend.Expectile(w), rank or sample.rank, ridge, 0.0, True)
    blocks, model = blocks_of(sample.observed), sample.start(problem.rank)
    history, curve, seconds = [], [], 0.0
    for checkpoint in (sweeps for sweeps in CHECKPOINTS if sweeps == sample.capped(sweeps)):
        began = time.process_time()
        schedule = Schedule("multiplicative", checkpoint - len(history), TOL)
        reached = fit(blocks, problem, schedule, model)
        seconds += time.process_time() - began
        model, history = reached.model, history + reached.history
        scores = sample.scorer.band_scores(estimate := model.to_array(), "all")
        curve.append((len(history), scores.ser, scores.ter))
        if len(history) < checkpoint:
            break
    return estimate, {"seconds": seconds, "history": history, "curve": curve}


def sgd(sample, w, rate):
    start = sample.start(sample.rank).factors
    descend(sample.observed, start, w, RIDGE, rate, 1, TOL, 0)  # compiles
    began = time.process_time()
    factors, epochs = descend(sample.observed, start, w, RIDGE, rate, sample.capped(2000), TOL, 0)
    facts = {"seconds": time.process_time() - began, "epochs": epochs}
    with np.errstate(all="ignore"):
        estimate = netmend.Model([factor.astype(np.float64) for factor in factors]).to_array()
        miss = sample.observed - estimate
        weights = 1 if w is None else np.where(miss > 0, w, 1 - w)
        penalty = RIDGE * sum(np.sum(factor**2) for factor in factors)
        return estimate, facts | {"objective": (np.nansum(weights * miss**2) + penalty) / 2}


def peer(sample, solve, iterations):
    found = solve(sample.observed, sample.rank, iterations=sample.capped(iterations), seed=0)
    return found.estimate, {}


def default(sample, w=0.5):
    return netmend.fill(sample.observed, expectile=w, period=sample.period).values, {}


def smoothed(sample, w):
    return netmend.decompose(sample.observed, loss=netmend.Expectile(w)).model.to_array(), {}


PEERS = {
    "CP-nmu": partial(peer, solve=peers.tensorly_multiplicative, iterations=50),
    "CP-opt": partial(
        peer, solve=partial(peers.pyttb_expectile, w=0.5, lowest=-np.inf), iterations=200
    ),
    "CP-als": partial(peer, solve=peers.tensorly_least_squares, iterations=50),
    "Tucker": partial(peer, solve=peers.tensorly_tucker, iterations=50),
}
YARDSTICKS = {
    "interpolation": lambda sample: (interpolate(sample.observed), {}),
    "netmend fill": default,
}
