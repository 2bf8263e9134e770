"""Small tables with known contents, for the tests of tables, formats and the command."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from netmend.api.inputs import as_dataset
from netmend.parsing.options import Reading

START = datetime(2026, 3, 2)
PAIRS = [("a", "b"), ("b", "a"), ("b", "c")]


def traffic(slots=48, missing=((0, 5), (1, 20), (1, 21), (2, 30))):
    """Shape (3 pairs, slots), in quarters so that every format holds it exactly."""
    matrix = np.random.default_rng(3).integers(4000, 8000, (len(PAIRS), slots)) / 4
    for cell in missing:
        matrix[cell] = np.nan
    return matrix


def long_table(matrix=None):
    matrix = traffic() if matrix is None else matrix
    rows = [
        (START + slot * timedelta(minutes=5), *PAIRS[pair], matrix[pair, slot])
        for slot, pair in np.argwhere(~np.isnan(matrix.T)).tolist()
    ]
    return pl.DataFrame(rows, ["time", "origin", "destination", "value"], orient="row")


def long_text():
    return long_table().write_csv(datetime_format="%Y-%m-%d %H:%M:%S")


def read(data, **options):
    return as_dataset(data, Reading(**options))


def matrix_of(dataset):
    (measure,) = dataset.measures.values()
    return measure.values


def by_labels(dataset):
    return {dataset.series_labels(i): row for i, row in enumerate(matrix_of(dataset))}


def assert_is_traffic(dataset):
    np.testing.assert_array_equal(matrix_of(dataset), traffic())
    assert list(by_labels(dataset)) == PAIRS
    assert dataset.time.start == np.datetime64(START, "us").astype(int)
    assert dataset.time.step == 300_000_000
