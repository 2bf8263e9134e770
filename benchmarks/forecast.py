"""Backtest `fill(..., end="+N")` a day and a week ahead, against last week and the last value.

Each forecast sees the three weeks before its start. With `--chronos N`, the pretrained Chronos-2
(`pip install chronos-forecasting`) also forecasts a day of N series drawn at each start.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import netmend
from benchmarks.cases import load
from benchmarks.harness import Line, parser_for, report, simulated_traffic
from netmend.slots.measures import carried_forward

DAY = {"geant": 96, "abilene": 288, "esnet": 24, "nyc_taxi": 24}  # slots
HORIZONS = {"day": 1, "week": 7}
HISTORY_DAYS = 21
CHRONOS_CONTEXT = 2048


def starts_of(slots: int, day: int, count: int) -> tuple[np.ndarray, int]:
    """Evenly spread, so at all times of the day and week. Also the length of the history."""
    history = min(HISTORY_DAYS * day, slots - 10 * day)
    return np.linspace(history, slots - 7 * day, count).astype(int), history


def plain_forecasts(past: np.ndarray, ahead: int, day: int) -> dict[str, np.ndarray]:
    """Where last week has a gap, the week before stands in, and failing that the last value."""
    last = np.nan_to_num(carried_forward(past)[:, -1:]).repeat(ahead, axis=1)
    weekly = last
    for first in range(past.shape[1] % (7 * day), past.shape[1], 7 * day):
        week = past[:, first : first + ahead]
        weekly = np.where(np.isnan(week), weekly, week)
    return {"last week": weekly, "last value": last}


def billed(x: np.ndarray) -> np.ndarray:
    """Each series' 95th percentile; NaN where most of it is missing."""
    whole, found = np.isnan(x).mean(axis=1) < 0.5, np.full(len(x), np.nan)
    found[whole] = np.nanquantile(x[whole], 0.95, axis=1, method="inverted_cdf")
    return found


@cache
def chronos() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def by_chronos(past: np.ndarray, ahead: int) -> np.ndarray:
    """Shape (3, series, ahead): the median, and the bounds of the central 90%."""
    quantiles, _ = chronos().predict_quantiles(
        past[:, None, -CHRONOS_CONTEXT:], ahead, [0.5, 0.05, 0.95], batch_size=4
    )
    return np.maximum(np.concatenate(quantiles).transpose(2, 0, 1), 0)


def backtest(x: np.ndarray, day: int, days: int, starts: int, drawn: int) -> Counter:
    """Sums over the starts, on the measured cells of series that the history has."""
    sums: Any = Counter()
    cuts, history = starts_of(x.shape[-1], day, starts)
    ahead, rng = days * day, np.random.default_rng(0)

    def score(name: str, truth: np.ndarray, values: np.ndarray, *bounds: np.ndarray) -> None:
        sums[name] += np.nansum(np.abs(truth - values), dtype=float)
        sums[name, "truth"] += np.nansum(truth, dtype=float)
        sums[name, "cells"] += np.count_nonzero(truth == truth)
        if bounds:
            sums[name, "held"] += np.count_nonzero((bounds[0] <= truth) & (truth <= bounds[1]))

    for cut in cuts:
        past, began = x[..., cut - history : cut], time.process_time()
        filled = netmend.fill(past, period=day, end=f"+{ahead}")
        sums["netmend", "seconds"] += time.process_time() - began
        past = past.reshape(-1, history)
        known = np.flatnonzero(~np.isnan(past).all(axis=1))
        sums["netmend", "series"] += len(known)
        past, truth = past[known], x[..., cut : cut + ahead].reshape(-1, ahead)[known]
        ours = np.array([filled.values, filled.lower, filled.upper])[..., history:]
        ours = ours.reshape(3, -1, ahead)[:, known]
        assert not np.isnan(ours).any()
        score("netmend", truth, *ours)
        for name, values in (plain := plain_forecasts(past, ahead, day)).items():
            score(name, truth, values)
        if days == 7:
            found = np.reshape(filled.quantile(0.95)[:3], (3, -1))[:, known]
            score("percentile", billed(truth), *found)
            score("last week's percentile", billed(truth), billed(plain["last week"]))
        if drawn:
            # Drawn by their size, since L1 weighs series so.
            sizes = np.nanmean(past, axis=1, dtype=float)
            some = rng.choice(len(past), drawn, replace=False, p=sizes / sizes.sum())
            chronos()
            began = time.process_time()
            theirs = by_chronos(past[some], ahead)
            sums["chronos", "seconds"] += time.process_time() - began
            sums["chronos", "series"] += drawn
            score("chronos", truth[some], *theirs)
            score("beside chronos", truth[some], *ours[:, some])
    return sums


def lines_of(sums: Counter, judged: bool) -> Iterator[Line]:
    def l1(name: str) -> float:
        return sums[name] / sums[name, "truth"]

    def of_a_model(name: str) -> Iterator[Line]:
        held = sums[name, "held"] / sums[name, "cells"]
        yield Line(f"  held by {name}'s 90% intervals", held)
        if judged and name == "netmend":
            yield Line("    distance from 90%", abs(held - 0.9), "≤", 0.05)
        yield Line("  CPU ms a series", 1000 * sums[name, "seconds"] / sums[name, "series"])

    yield from (Line(f"L1 of {name}", l1(name)) for name in ("last week", "last value", "netmend"))
    yield from of_a_model("netmend")
    if sums["percentile"]:
        yield Line("L1 of last week's 95th percentiles", l1("last week's percentile"))
        yield Line("L1 of netmend's 95th percentiles", l1("percentile"))
        yield Line(
            "  held by their bounds", sums["percentile", "held"] / sums["percentile", "cells"]
        )
    if sums["chronos"]:
        yield Line("on the drawn series, L1 of netmend", l1("beside chronos"))
        yield Line("on the drawn series, L1 of Chronos-2", l1("chronos"))
        yield from of_a_model("chronos")


def main(arguments: list[str] | None = None) -> int:
    parser = parser_for(__doc__, DAY)
    parser.add_argument("--starts", type=int, default=8)
    parser.add_argument("--chronos", type=int, default=0, metavar="N")
    args, misses = parser.parse_args(arguments), 0
    for horizon, days in HORIZONS.items():
        found = []
        for name in ["simulated"] if args.quick else args.parts:
            x, day = (simulated_traffic(3, 32 * 24), 24) if args.quick else (load(name), DAY[name])
            found.append(backtest(x, day, days, args.starts, args.chronos * (days == 1)))
            print(f"{name}, a {horizon} ahead")
            misses += report([list(lines_of(found[-1], not args.quick))], not args.quick)
        print(f"a {horizon} ahead, in geometric mean")
        for rival in ("last week", "last value"):
            ratio = np.exp(np.mean([np.log(own["netmend"] / own[rival]) for own in found]))
            misses += report([[Line(f"L1 over that of {rival}", ratio, "≤", 0.9)]], not args.quick)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
