"""A mesh of a few nodes, which a budget of a few megabytes cuts into blocks."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from benchmarks.harness import simulated_traffic

START, STEP, TIGHT = datetime(2026, 3, 2), timedelta(hours=1), "5MB"
KEYS = ["time", "origin", "destination"]


def mesh(nodes=6, slots=1500, seen=0.6):
    """The truth, and what was seen of it."""
    truth = simulated_traffic(nodes, slots)
    kept = np.random.default_rng(1).random(truth.shape) < seen
    return truth, np.where(kept, truth, np.float32("nan"))


def table_of(observed):
    """A row for each measured cell, series by series."""
    origins, destinations, slots = np.nonzero(~np.isnan(observed))
    names = pl.Series([f"n{node}" for node in range(len(observed))])
    times = np.datetime64(START, "us") + slots * np.timedelta64(STEP)
    columns = [times, names.gather(origins), names.gather(destinations)]
    return pl.DataFrame(dict(zip(KEYS, columns, strict=True))).with_columns(
        value=observed[origins, destinations, slots]
    )


def saved(table, path):
    table.write_parquet(path, row_group_size=5000)
    return path


def tensor_of(long, shape, column="value"):
    """A long result, which has every series in every slot, as an array."""
    return np.moveaxis(long[column].to_numpy().reshape(shape[-1], *shape[:-1]), 0, -1)


def assert_same_fit(first, second):
    np.testing.assert_allclose(first.history, second.history, rtol=1e-5)
    for one, other in zip(first.model.factors, second.model.factors, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4 * np.abs(other).max())


def counted(truth, observed):
    """The readings of counters that rise by the truth, where it was seen."""
    return np.where(np.isnan(observed), np.nan, np.rint(truth).cumsum(axis=-1, dtype=float))
