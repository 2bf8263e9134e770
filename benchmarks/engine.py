"""The CP engine beside pyttb and TensorLy: each target, its figure, and whether it is met.

    python -m benchmarks.engine                 # everything; about five minutes
    python -m benchmarks.engine cores memory    # some parts

Figures are medians over the seeds, and wall-clock unless stated, so keep the machine otherwise
idle. Exits 1 on a miss. Hostile inputs are left to tests/models/cp. The targets are for the real
traces: `--quick` prints its figures without judging them.
"""

import sys
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import xlogy

import netmend
from benchmarks import cases, peers
from benchmarks.harness import Line, parser_for, report, simulated_traffic
from benchmarks.meters import at_each
from benchmarks.probes import fresh_fit, plain_fit, run_python

W = 0.9
EXPECTILE = netmend.Expectile(W)
MOST_SWEEPS = 200
REPEATS = 3
COMMAND = ("-c", "import sys; from netmend.cli.main import main; sys.exit(main())")


@dataclass(frozen=True)
class Setup:
    quick: bool
    scratch: Path

    def size(self, full, quick):
        return quick if self.quick else full

    def case(self, pattern: str) -> cases.Case:
        return cases.simulated(pattern) if self.quick else cases.make(f"geant/{pattern}")

    def saved(self, array: np.ndarray) -> Path:
        np.save(self.scratch / "input.npy", array)
        return self.scratch / "input.npy"


def timed(observed, rank, loss, sweeps, seed, ridge=0, smooth=0) -> tuple[float, float]:
    """The seconds of a whole fit, and of its mean sweep."""
    with at_each("fitting", lambda _: time.perf_counter()) as ends:
        began = time.perf_counter()
        settings = {"ridge": ridge, "smooth": smooth, "max_sweeps": sweeps, "seed": seed}
        netmend.decompose(observed, rank, loss=loss, tol=0, **settings)
        seconds = time.perf_counter() - began
    # The first sweep moves the time factor alone, so it does not count towards the mean.
    return seconds, np.diff(ends).mean() if len(ends) > 1 else seconds


def race(observed, rank, loss, measure, peer, seed):
    """Yield our time to the peer's value of `measure`, which `history` equals up to a constant."""
    goal, scout = measure(peer.estimate), plain_fit(observed, rank, loss, MOST_SWEEPS, seed)
    reached = np.array(scout.history) - scout.history[-1] + measure(scout.model.to_array())
    sweeps = int(np.argmax(reached <= goal)) + 1 if reached[-1] <= goal else len(reached)
    # The peer's long run evens out the machine's changes of pace, and so must several of ours.
    runs = [timed(observed, rank, loss, sweeps, seed) for _ in range(REPEATS)]
    seconds, sweep = np.mean(runs, axis=0)
    yield Line("pyttb's final loss", goal)
    yield Line("pyttb's seconds", peer.seconds)
    yield Line("our sweeps to that loss", sweeps if reached[-1] <= goal else np.inf)
    yield Line("our seconds, set-up included", seconds if reached[-1] <= goal else np.inf)
    yield Line("our mean sweep, ms", 1e3 * sweep)


def expectile(setup, seed):
    """geant/sample30, rank 35, w = 0.9, against 200 iterations of pyttb's gcp_opt"""
    observed, rank = setup.case("sample30").observed, setup.size(35, 4)
    observed = observed / np.float32(np.sqrt(np.nanmean(observed.astype(np.float64) ** 2)))

    def loss(estimate):
        miss = observed - estimate
        return np.nansum(0.5 * np.where(miss > 0, W, 1 - W) * miss**2)

    peer = peers.pyttb_expectile(observed, rank, W, setup.size(200, 10), seed)
    *_, ours, sweep = lines = list(race(observed, rank, EXPECTILE, loss, peer, seed))
    yield from lines
    yield Line("times sooner than pyttb", peer.seconds / ours.value, "≥", 20)
    yield Line("sweeps in one pyttb iteration", peer.milliseconds / sweep.value, "≥", 5)
    squares = peers.tensorly_least_squares(observed, rank, 10, seed)
    yield Line("sweeps in one TensorLy iteration", squares.milliseconds / sweep.value)


def smoothing(setup, seed):
    """geant/sample30, rank 35, with and without smoothing; a planted blackout of 144 slots"""
    observed, rank = setup.case("sample30").observed, setup.size(35, 4)
    _, plain = timed(observed, rank, EXPECTILE, 20, seed)
    _, smoothed = timed(observed, rank, EXPECTILE, 20, seed, ridge=1, smooth=1)
    yield Line("cost of a smoothed sweep over a plain one", smoothed / plain, "≤", 1.5)

    rng = np.random.default_rng([seed, 144])
    ramps = np.linspace(*rng.uniform(5, 50, (2, 3)), 1000)
    truth = netmend.Model([rng.random((8, 3)), rng.random((8, 3)), ramps]).to_array()
    gap = np.s_[..., 430:574]
    observed = truth.copy()
    observed[gap] = np.nan
    settings = {"ridge": 0.001, "smooth": 1, "max_sweeps": 20, "seed": seed}
    bridge = netmend.decompose(observed, 3, loss=EXPECTILE, **settings).model.to_array()[gap]
    error = np.linalg.norm(bridge - truth[gap]) / np.linalg.norm(truth[gap])
    yield Line("relative error in the blackout after 20 sweeps", error, "≤", 0.03)


def poisson(setup, seed):
    """nyc_taxi, complete, rank 20, against 20 outer iterations of pyttb's cp_apr"""
    counts = simulated_traffic().round() if setup.quick else cases.load("nyc_taxi")
    rank, exact = setup.size(20, 3), counts.astype(np.float64)

    def half_deviance(rates):
        return np.sum(xlogy(exact, exact / np.maximum(rates, 1e-10)) - exact + rates)

    peer = peers.pyttb_poisson(counts, rank, setup.size(20, 2), seed)
    *_, ours, _ = lines = list(race(counts, rank, netmend.Poisson(), half_deviance, peer, seed))
    yield from lines
    yield Line("times sooner than pyttb", peer.seconds / ours.value, "≥", 5)


def accuracy(setup, seed):
    """geant/sample10, w = 0.9, every other setting chosen by decompose"""
    case, began = setup.case("sample10"), time.perf_counter()
    fit = netmend.decompose(case.observed, loss=EXPECTILE, seed=seed)
    yield Line("seconds", time.perf_counter() - began)
    yield Line("rank", fit.rank)
    yield Line("error on the top decile", case.score(fit.model.to_array())["ter_big"], "≤", 0.22)


def choosing(setup, seed):
    """geant/sample30, every setting chosen by decompose; CPU time"""
    case, began = setup.case("sample30"), time.process_time()
    fit = netmend.decompose(case.observed, seed=seed)
    yield Line("CPU seconds", time.process_time() - began)
    yield Line("rank", fit.rank)
    yield Line("error", case.score(fit.model.to_array())["ter"], "≤", 0.182)


def shapes(setup, seed):
    """50 sweeps at rank 10, smoothed, where series or slots hold five cells each; CPU time"""

    def nanoseconds(observed):
        began = time.process_time()
        fit = netmend.decompose(
            observed, 10, ridge=0.01, smooth=0.1, max_sweeps=50, tol=0, seed=seed
        )
        cells = np.count_nonzero(~np.isnan(observed))
        return 1e9 * (time.process_time() - began) / cells / len(fit.history)

    usual = nanoseconds(setup.case("sample30").observed)
    yield Line("ns a cell and sweep on geant/sample30", usual)
    for nodes, slots in setup.size(((490, 18), (4, 1_000_000)), ((40, 18), (4, 2000))):
        # Over so many slots the simulation's drift would pass any real range, so it starts anew.
        truth = np.tile(simulated_traffic(nodes, min(slots, 25_000)), -(-slots // 25_000))
        seen = np.random.default_rng(seed).random(truth.shape, np.float32) < 0.3
        cost = nanoseconds(np.where(seen, truth, np.nan)) / usual
        yield Line(f"a cell's cost on {nodes} × {nodes} × {slots:,} over that", cost, "≤", 3)


def cores(setup, seed):
    """geant/sample30, rank 35, 50 sweeps, on one thread and on two"""
    path, rank = setup.saved(setup.case("sample30").observed), setup.size(35, 4)
    turns = (1, 2) * setup.size(REPEATS, 1)
    runs = [fresh_fit(path, rank, 50, seed, NUMBA_NUM_THREADS=n)[0] for n in turns]
    one, two = np.mean(runs[::2]), np.mean(runs[1::2])
    yield Line("seconds on one thread", one)
    yield Line("speed of two threads over one", one / two, "≥", 1.7)


def scaling(setup, seed):
    """geant/sample30, rank 35, 20 sweeps, and the same trace ten times over"""
    observed, rank, costs = setup.case("sample30").observed, setup.size(35, 4), []
    for data in (observed, np.tile(observed, 10)):
        seconds, _ = timed(data, rank, EXPECTILE, 20, seed)
        # Traced allocations leave out the interpreter, whose fixed size would flatter the ratio.
        tracemalloc.start()
        plain_fit(data, rank, EXPECTILE, 3, seed)
        costs.append((seconds, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    slower, larger = np.divide(costs[1], costs[0])
    yield Line("time for ten times the cells", slower, "≤", 12)
    yield Line("memory for ten times the cells", larger, "≤", 12)


def memory(setup, seed):
    """geant/sample30: the peak of a whole process"""
    path, rank = setup.saved(setup.case("sample30").observed), setup.size(35, 4)
    yield Line("MB at rank 35", fresh_fit(path, rank, 50, seed)[1], "<", 500)
    yield Line("MB with every setting chosen", fresh_fit(path, 0, 50, seed)[1], "<", 500)


def compiling(setup, seed):
    """a small file with an empty kernel cache: the whole command"""
    path = setup.saved(cases.simulated(seed=seed).observed)
    for command in ("decompose", "fill"):
        with TemporaryDirectory() as empty:
            arguments = (*COMMAND, command, path, "-o", Path(empty, "output.npz"))
            seconds, done = run_python(*arguments, NUMBA_CACHE_DIR=empty)
        yield Line(f"seconds of the first netmend {command}", seconds, "<", 20)
        yield Line(f"notices of compiling from {command}", done.stderr.count("Compiling"), "≥", 1)


def startup(setup, seed):
    """netmend --help"""
    yield Line("seconds", run_python(*COMMAND, "--help")[0], "<", 0.3)


PARTS = {
    "expectile": expectile,
    "smoothing": smoothing,
    "poisson": poisson,
    "accuracy": accuracy,
    "choosing": choosing,
    "shapes": shapes,
    "cores": cores,
    "scaling": scaling,
    "memory": memory,
    "compiling": compiling,
    "help": startup,
}


def main(argv=None) -> int:
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, help="how many (default: 3, or 1 with --quick)")
    arguments = parser.parse_args(argv)
    plain_fit(simulated_traffic(), 2, EXPECTILE, 3, 0)  # warms the kernel cache
    seeds, misses = range(arguments.seeds or (1 if arguments.quick else 3)), 0
    with TemporaryDirectory() as scratch:
        setup = Setup(arguments.quick, Path(scratch))
        for name in arguments.parts:
            print(f"{name}: {'simulated data' if setup.quick else PARTS[name].__doc__}", flush=True)
            misses += report([list(PARTS[name](setup, seed)) for seed in seeds], not setup.quick)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
