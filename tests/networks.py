"""A small simulated network with known totals, as arrays and as tables."""

import numpy as np
import polars as pl

from benchmarks.harness import simulated_traffic
from benchmarks.totals import edge_weights

NODES, SLOTS, DAY = 5, 288, 24
NAMES = np.array(["Ams", "Ber", "Cph", "Dub", "Edi"])
TIMES = np.datetime64("2026-03-02T00", "us") + np.timedelta64(1, "h") * np.arange(2 * SLOTS)
WEIGHTS = edge_weights(NODES)
BURST = (1, 3, slice(110, 114))


def traffic():
    truth = simulated_traffic(NODES, SLOTS, DAY).astype(float)
    truth[BURST] += 10 * truth[1].mean(axis=1).sum()
    return truth


def with_outages(truth):
    """Each router's exporter is down for a day, in turn. One of the days hides the burst."""
    observed = truth.copy()
    for node in range(NODES):
        observed[node, :, 60 + 40 * node : 84 + 40 * node] = np.nan
    return observed


def totals_of(truth, weights=WEIGHTS, noise=0.005):
    exact = np.tensordot(weights, truth)
    return exact * np.random.default_rng(0).normal(1, noise, exact.shape)


def error(values, truth, observed):
    hidden = np.isnan(observed)
    return np.abs(values - truth)[hidden].sum() / truth[hidden].sum()


def as_table(array, keys, name="value", times=TIMES):
    *places, slots = np.nonzero(array == array)
    labels = {key: NAMES[place] for key, place in zip(keys, places, strict=True)}
    return pl.DataFrame({"time": times[slots], **labels, name: array[array == array]})


def as_array(table, name="value"):
    ordered = table.sort("origin", "destination", "time")
    return ordered[name].to_numpy().reshape(NODES, NODES, -1)
