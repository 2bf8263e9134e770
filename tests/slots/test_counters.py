import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import long_table, matrix_of, read, traffic

import netmend
from netmend import NetmendError

nan = np.nan


def readings(counts):
    times = 1_772_409_600 + 60 * np.arange(len(counts))
    return pl.DataFrame({"time": times, "octets": [None if c is None else str(c) for c in counts]})


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([900 * 10**9, 910 * 10**9, 500, 700], [nan, 1e10, nan, 200]),
        ([2**32 - 250, 2**32 - 150, 2**32 - 40, 60, 170], [nan, 100, 110, 100, 110]),
        ([3 * 10**9, 3 * 10**9 + 100, 20, 120], [nan, 100, nan, 100]),
        ([2**63 + 1, 2**63 + 4, 2**63 + 9], [nan, 3, 5]),
        ([2**64 - 9, 2**64 - 3, 2, 9], [nan, 6, 5, 7]),
    ],
    ids=["reboot", "32-bit wrap", "32-bit reboot", "64 bits", "64-bit wrap"],
)
def test_increases(counts, expected):
    np.testing.assert_array_equal(matrix_of(read(readings(counts), counter=True))[0], expected)


@given(st.integers(0, 1000), st.sampled_from([0, 2**60]))
def test_fills_add_up_to_the_counters_own_difference(seed, start):
    rng = np.random.default_rng(seed)
    counts = start + np.cumsum(rng.integers(0, 1000, 30))
    seen = np.flatnonzero((rng.random(30) < 0.7) | (np.arange(30) % 28 < 2))
    filled = netmend.fill(readings(counts.tolist())[seen], counter=True)
    values, lower, upper = (
        t["octets"].to_numpy()[1:] for t in (filled.values, filled.lower, filled.upper)
    )
    np.testing.assert_allclose(np.cumsum(values)[seen[1:] - 1], counts[seen[1:]] - counts[0])
    assert ((lower >= 0) & (lower <= values * (1 + 1e-12)) & (values <= upper * (1 + 1e-12))).all()


def test_a_gap_with_a_reset_has_no_known_total():
    dataset = read(readings([100, 200, None, 400, 500, None, 30, 130]), counter=True)
    spans = dataset.measures["octets"].spans
    assert [part.tolist() for part in spans[:4]] == [[0], [2], [4], [200]]


def test_a_longer_step_sums_the_increases_and_sees_resets_inside():
    counts = [10 * n for n in range(8)] + [10 * n + 5 for n in range(13)]
    dataset = read(readings(counts), counter=True, step="5min")
    np.testing.assert_array_equal(matrix_of(dataset)[0], [nan, 50, nan, 50, 50])


def test_a_cumulative_column_is_never_taken_for_a_rate():
    counts = np.nancumsum(traffic(), axis=1)
    counts[1, 30:] -= counts[1, 29]
    with pytest.raises(NetmendError, match=r"cumulative.*counter=True"):
        read(long_table(counts))
    np.testing.assert_array_equal(matrix_of(read(long_table(counts), counter=False)), counts)


def test_counters_may_be_some_of_a_wide_tables_columns():
    table = readings([10, 30, None, 70]).with_columns(load=pl.Series([5.0, 4, 5, 3]))
    values = netmend.fill(table, counter=["octets"]).values
    assert values["load"].to_list() == [5, 4, 5, 3]
    assert values["octets"].sum() == pytest.approx(60)


def test_two_counters_under_one_name_are_refused():
    with pytest.raises(NetmendError, match=r"row 0 and row 3 .*keys="):
        read(pl.concat([readings([1, 2, 3]), readings([70, 80, 90])]), counter=True, keys=[])


def test_an_array_of_counters():
    values = netmend.fill([[0, 10, nan, 40, 45]], counter=True).values
    assert values[0, [1, 4]].tolist() == [10, 5]
    assert values[0, 2:4].sum() == pytest.approx(30)


def test_percentiles_know_of_a_burst_inside_a_gap():
    rises = np.random.default_rng(0).integers(90, 110, 100)
    rises[40:60] *= 10
    counts = [None if 40 <= t < 59 else count for t, count in enumerate(np.cumsum(rises).tolist())]
    p90 = netmend.fill(readings(counts), counter=True).quantile(0.9)
    assert p90["value"][0] == pytest.approx(np.quantile(rises, 0.9), rel=0.15)
