"""Accuracy, speed and memory of streams. Every estimate uses only slots up to its own.

python -m benchmarks.stream [PART ...]
"""

import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import cases, stream_genten
from benchmarks.harness import parser_for
from benchmarks.meters import resident_bytes
from benchmarks.stream_data import (
    SCORED,
    Replay,
    backtest,
    baselines,
    last_values,
    replay,
    solar,
    synthetic,
)
from netmend import Poisson, Stream
from netmend.cli.main import main as netmend

CP = {"rank": 10, "loss": Poisson()}
MODELS = {"blend": {}, "CP": CP}


def paper(quick):
    """The paper's synthetic stream: relative error of fitted() over slots 140-160, and speed."""
    draws = range(1 if quick else 10)
    Stream.from_history(synthetic(0, 1.0)[1].T[..., :200], **CP)
    for seen, target in ((1.0, 0.0215), (0.5, 0.031)):
        for name, settings in (("newton", CP), ("sgd", CP | {"solver": "sgd"}), ("blend", {})):
            runs = [_fit_synthetic(*synthetic(draw, seen), settings) for draw in draws]
            error, rate = np.mean([run[0] for run in runs]), np.median([run[1] for run in runs])
            goal = f" (targets: {target}, 2,000)" if name == "newton" else ""
            print(f"{seen:4.0%} seen, {name:6}: error {error:.4f}, {rate:,.0f} slots/s{goal}")
    if not quick:
        stream_genten.compare()


def _fit_synthetic(rates, counts, settings):
    stream, errors, seconds = Stream(**settings), [], 0.0
    for t, slot in enumerate(counts):
        start = time.perf_counter()
        stream.update(slot)
        seconds += time.perf_counter() - start
        if t in SCORED:
            errors.append(np.linalg.norm(stream.fitted() - rates[t]) / np.linalg.norm(rates[t]))
    return np.mean(errors), len(counts) / seconds


def _make(name, quick):
    if quick:
        return cases.simulated()
    return solar() if name == "solar_flare" else cases.make(name)


def real(quick):
    """Stream() with no settings, the period included: error on hidden cells, and coverage."""
    targets = {"geant/sample30": 0.195, "nyc_taxi/sample30": 0.30, "solar_flare": 0.08}
    for name, target in targets.items():
        case = _make(name, quick)
        if name.startswith("geant") and not quick:
            case = cases.Case(case.truth[..., 7247:], case.observed[..., 7247:], case.period)
        run, paper_run = replay(case, Stream()), replay(case, Stream(solver="sgd"))
        held, held_large = run.coverage()
        print(
            f"{name:18} error {run.error():.4f} (target {target}; last value "
            f"{baselines(case)[0]:.3f}, Algorithm 1 {paper_run.error():.3f}); 90% intervals hold "
            f"{held:.1%}, and {held_large:.1%} of the largest tenth"
        )


def scoreboard(quick):
    """Stream() on each case, against the better of the last value and the running mean."""
    ratios = []
    traces = "geant", "abilene", "nyc_taxi", "hangzhou_metro", "seattle_rtt", "meta_pod_b"
    patterns = "sample10", "sample30", "sample90", "outage", "blackout"
    for name in list(map("/".join, product(traces, patterns)))[: 1 if quick else None]:
        case = _make(name, quick)
        run, (last, mean) = replay(case, Stream()), baselines(case)
        ratios.append(run.error() / min(last, mean))
        print(
            f"{name:24} {run.error():.4f}  last {last:.4f}  mean {mean:.4f}  "
            f"ratio {ratios[-1]:.3f}  coverage {run.coverage()[0]:.1%}",
            flush=True,
        )
    overall = np.exp(np.mean(np.log(ratios)))
    print(f"worst ratio {max(ratios):.3f} (target 1.02), geometric mean {overall:.3f} (0.95)")


def ties(quick):
    """Stream() on series that are tied, such as both ends of each link: L1 error and coverage."""
    traces = "geant_ports", "esnet", "cesnet", "mobile", "servers"
    for name in list(map("/".join, product(traces, ("sample90", "outage"))))[
        : 1 if quick else None
    ]:
        case = _make(name, quick)
        run, last = replay(case, Stream()), Replay(case, last_values(case))
        print(
            f"{name:22} {run.error(1):.4f}  last {last.error(1):.4f}  "
            f"coverage {run.coverage()[0]:.1%}",
            flush=True,
        )


def forecasts(quick):
    """Stream.forecast from 8 starts: L1 error, that of last week's values and the last value."""
    for name in (
        ["simulated"] if quick else ["geant", "abilene", "nyc_taxi", "esnet", "hangzhou_metro"]
    ):
        case = cases.simulated(slots=520) if quick else cases.make(f"{name}/sample90")
        truth = case.truth[..., 7247:] if name == "geant" else case.truth
        for days, (own, week, last, held) in zip((1, 7), backtest(truth, case.period), strict=True):
            print(
                f"{name:15} {days} days: {own:.3f}  last week {week:.3f}  last value {last:.3f}  "
                f"coverage {held:.1%}"
            )


def suspects(quick):
    """Tenfold spikes in 1 of 500 cells whose rate, the mean at that hour of the week, is over 5."""
    for pattern in ("sample30", "sample90"):
        case = _make(f"nyc_taxi/{pattern}", quick)
        hours = np.arange(case.truth.shape[-1]) % (7 * case.period)
        rates = np.stack([case.truth[..., hours == hour].mean(axis=-1) for hour in hours], axis=-1)
        scored = ~np.isnan(case.observed) & Replay.after_warm_up(case)
        spiked = scored & (rates > 5) & (np.random.default_rng(2).random(rates.shape) < 0.002)
        observed = np.where(spiked, 10 * case.observed, case.observed)
        marked = replay(cases.Case(case.truth, observed, None), Stream()).suspect
        print(
            f"nyc_taxi/{pattern}: {marked[spiked].mean():.1%} of {spiked.sum()} spikes marked "
            f"(target 90%), {marked[scored & ~spiked].mean():.3%} of clean cells (0.5%)"
        )


def speed(quick):
    """One large slot, and 10,000 labelled series through the library and the command."""
    side, rng = 40 if quick else 500, np.random.default_rng(0)
    rates = 40 * rng.random((side, 10)) @ rng.random((10, side))
    for name, settings in MODELS.items():
        slots = (
            np.where(rng.random(rates.shape) < 0.1, rng.poisson(rates), np.nan) for _ in range(40)
        )
        _report(f"{side} x {side}, 10% seen, {name} (target 100 ms)", Stream(**settings), slots)
    pairs = [(f"n{i}", f"n{j}") for i in range(side // 5) for j in range(side // 5)]
    slots = [{p: float(rng.poisson(90)) for p in pairs if rng.random() < 0.9} for _ in range(60)]
    _report(f"{len(pairs):,} series in a dict", Stream(), slots)
    rows = [f"{t},{a},{b},{x}\n" for t, slot in enumerate(slots) for (a, b), x in slot.items()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.csv").write_text("time,src,dst,value\n" + "".join(rows))
        start = time.perf_counter()
        netmend(["stream", f"{folder}/in.csv", "-o", f"{folder}/out.csv", "-q"])
        print(f"netmend stream: {len(rows) / (time.perf_counter() - start):,.0f} rows/s")


def _report(title, stream, slots):
    seconds = []
    for slot in slots:
        start = time.perf_counter()
        stream.update(slot).values  # noqa: B018
        seconds.append(time.perf_counter() - start)
    print(f"{title}: median {1e3 * np.median(seconds):.0f} ms, most {1e3 * max(seconds[3:]):.0f}")


def flat(quick):
    """CPU time a slot and resident memory, in each fifth of 100,000 slots."""
    counts, fifth = synthetic(0, 0.5)[1], 100 if quick else 20_000
    for name, settings in MODELS.items():
        stream, marks = Stream(**settings), []
        for _ in range(5):
            start = time.thread_time()
            for t in range(fifth):
                stream.update(counts[t % len(counts)])
            seconds = (time.thread_time() - start) / fifth
            marks.append(f"{seconds * 1e6:.0f} us {resident_bytes() // 10**6} MB")
        print(f"{name:5}", " | ".join(marks), flush=True)


PARTS = {
    part.__name__: part
    for part in (paper, real, scoreboard, ties, forecasts, suspects, speed, flat)
}


def main(argv=None):
    args = parser_for(__doc__, PARTS).parse_args(argv)
    for name in args.parts:
        print(f"\n{PARTS[name].__doc__}")
        PARTS[name](args.quick)


if __name__ == "__main__":
    main()
