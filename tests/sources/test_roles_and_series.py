import numpy as np
import polars as pl
import pytest
from samples import assert_is_traffic, by_labels, long_table, matrix_of, read, traffic

import netmend
from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.sources.roles import find_roles, speed_column, uptime_column


def with_values(cells):
    return pl.DataFrame({"time": range(len(cells)), "value": cells})


def test_labels_stay_text():
    labels = ["007", "7", "NA", "10.10", "10.1", "no"]
    rows = [(str(t), label, "1.5") for t in range(3) for label in labels]
    dataset = read(pl.DataFrame(rows, ["time", "node", "value"], orient="row"))
    assert sorted(dataset.modes[0].labels) == sorted(labels)


def test_origin_and_destination_share_one_numbering_in_any_column_order():
    dataset = read(long_table().select("value", "destination", "origin", "time"))
    assert_is_traffic(dataset)
    assert dataset.keys.tolist() == [[0, 1], [1, 0], [1, 2]]


def test_a_table_large_enough_for_every_core():
    time, node = np.indices((500, 500)).reshape(2, -1)
    table = pl.DataFrame({"time": time, "node": node, "value": np.cos(time * node)})
    for typed_or_text in (table, table.cast(pl.String)):
        np.testing.assert_array_equal(matrix_of(read(typed_or_text)).ravel(), table["value"])


def test_numbered_nodes_under_unknown_names_are_keys():
    time, i, j = np.indices((6, 3, 3)).reshape(3, -1)
    table = pl.DataFrame({"t": time, "i": i, "j": j, "x": np.cos(np.arange(54))})
    assert read(table).shape == (3, 3, 6)


def test_unclear_roles_name_the_candidates_and_the_flag():
    table = long_table()
    with pytest.raises(NetmendError, match=r"'start', 'end'.*time="):
        read(table.with_columns(end=pl.col("time")).rename({"time": "start"}))
    with pytest.raises(NetmendError, match=r"'p', 'q'.*keys="):
        read(table.select("time", p="value", q=pl.col("value") * 2))
    with pytest.raises(NetmendError, match="no column 'rate'"):
        read(table, values="rate")


def test_other_columns_are_carried_along():
    table = (
        long_table()
        .with_row_index("id")
        .with_columns(unit=pl.lit("bps"), note=pl.when(pl.col("value") > 1900).then(pl.lit("busy")))
    )
    assert_is_traffic(read(table.drop("id")))
    result = netmend.fill(table).to_table()
    assert result["unit"].to_list() == ["bps"] * 144
    assert result.filter(pl.col("status") != "filled")["note"].equals(table["note"])
    assert "id_status" not in result


def test_a_label_typed_two_ways_is_one_unless_both_occur_together():
    table = long_table()
    table[0, "origin"] = "A"
    dataset = read(table)
    assert_is_traffic(dataset)
    assert "'A' was taken as 'a'" in dataset.warnings[0]
    both = long_table().with_columns(pl.col("destination").replace("c", "A"))
    assert ("b", "A") in by_labels(read(both))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1"] * 3000 + ["0.4"], [1] * 3000 + [0.4]),
        ([" 2 ", "n/a", "#DIV/0!", "1e3", "NaN"], [2, np.nan, np.nan, 1000, np.nan]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(matrix_of(read(with_values(cells)))[0], expected)


def test_an_ambiguous_comma_is_never_guessed():
    table = with_values(["1,234", "12"])
    with pytest.raises(NetmendError, match="decimal="):
        read(table)
    assert [matrix_of(read(table, decimal=mark))[0, 0] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize("cell", ["inf", "about 5"])
def test_a_bad_value_names_its_row(cell):
    with pytest.raises(NetmendError, match=f"row 2: '{cell}'"):
        read(with_values(["1", "2", cell, "1"]))


def test_no_traffic_is_invented_outside_a_links_life():
    matrix = traffic()
    matrix[0, :20] = matrix[2, -2:] = np.nan
    table = long_table(matrix)
    status = netmend.fill(table).to_table().filter(status="inactive")
    assert status.select("origin", "destination").rows() == [("a", "b")] * 20
    assert netmend.fill(table, extend=True).summary.cells["inactive"] == 0


def test_an_earlier_outage_does_not_keep_a_retired_link_alive():
    matrix = traffic(slots=9000)
    matrix[0, 100:1000:50] = matrix[0, 2000:4000] = matrix[0, 6900:] = np.nan
    inactive = read(long_table(matrix)).measures["value"].inactive
    assert np.flatnonzero(inactive).tolist() == list(range(6900, 9000))


def test_pairs_that_never_occur_are_added_only_when_asked():
    assert netmend.fill(long_table()).summary.series == 3
    values = netmend.fill(long_table(), all_pairs=True).values["value"]
    assert values.count() == 9 * 48


def test_absent_rows_may_mean_zero_while_blank_ones_stay_missing():
    table = long_table()
    table[0, "value"] = None
    expected = np.nan_to_num(traffic())
    expected[0, 0] = np.nan
    np.testing.assert_array_equal(matrix_of(read(table, absent="zero")), expected)


def test_gaps_among_tiny_values_are_warned_of():
    rng = np.random.default_rng(0)
    matrix = rng.exponential(1, (3, 200)) * [[1], [1000], [1000]]
    assert "--absent zero" in read(long_table(np.where(matrix < 0.5, np.nan, matrix))).warnings[0]
    assert not read(long_table(np.where(rng.random((3, 200)) < 0.2, np.nan, matrix))).warnings


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.1 Mb/s", "512 kb/s", None, "0", "2Gbps"], [1_100_000, 512_000, np.nan, 0, 2e9]),
        (["1,5 KiB/s", "12 B/s", "n/a"], [1536, 12, np.nan]),
        (["250 µs", "12 ms", "1.2 s"], [0.25, 12, 1200]),
        (["12.5%", "3%"], [12.5, 3]),
    ],
)
def test_values_with_units(cells, expected):
    np.testing.assert_array_equal(matrix_of(read(with_values(cells)))[0], expected)


@pytest.mark.parametrize("cell", ["3 MB/s", "3 ms", "3", "3 furlongs"])
def test_a_unit_is_never_guessed(cell):
    with pytest.raises(NetmendError, match=f"row 2: .*'{cell}'"):
        read(with_values(["1 Mb/s", "2 Mb/s", cell]))


def test_a_ports_speed_is_no_value():
    assert list(read(long_table().with_columns(speed=pl.lit("10 Gbps"))).measures) == ["value"]


def test_a_wide_tables_series_may_be_named_like_a_key():
    columns = dict(zip(["TO", "NY", "LA"], traffic() + 0.25, strict=True))
    assert read(pl.DataFrame({"time": range(48), **columns})).shape == (3, 48)


def test_a_zabbix_history_table():
    rng = np.random.default_rng(0)
    rows = [
        (item, 1_772_409_600 + 60 * t + item, rng.random(), int(rng.integers(10**9)))
        for t in range(30)
        for item in (1, 2, 3)
    ]
    dataset = read(pl.DataFrame(rows, ["itemid", "clock", "value", "ns"], orient="row"))
    assert (dataset.shape, list(dataset.measures)) == ((3, 30), ["value"])


def test_a_column_of_megabytes_is_refused():
    with pytest.raises(NetmendError, match=r"row 0: .*ambiguous"):
        read(with_values(["1 MB/s", "2 MB/s"]))


@pytest.mark.parametrize(
    "extra", ["ifSpeed", "IF-MIB::ifHighSpeed", "sysUpTime.0", "uptime", "interval"]
)
def test_speeds_and_uptimes_are_extras_beside_other_values(extra):
    long = long_table().with_columns(pl.int_range(pl.len()).alias(extra))
    wide = pl.DataFrame({"time": range(9), "in": 1.5, "out": 2.5, extra: range(9)})
    for table in (long, wide):
        assert find_roles(table, Reading()).others == [extra]
        assert find_roles(table, Reading(values=extra)).values == [extra]
    assert find_roles(long.drop("value"), Reading()).values == [extra]


def test_the_speed_that_does_not_saturate_is_preferred():
    assert speed_column(["ifSpeed", "ifHighSpeed"]) == ("ifHighSpeed", 1e6)
    assert speed_column(["speed", "download_speed", "port_speed_gbps"]) == ("port_speed_gbps", 1e9)
    assert uptime_column(["time", "uptime_percent", "sysUpTimeInstance"]) == "sysUpTimeInstance"


def test_a_table_of_lists_has_no_time():
    with pytest.raises(NetmendError, match="which column holds the time"):
        read(pl.DataFrame({"a": [[{"b": 1}]]}))


def test_a_table_of_only_active_hosts_must_say_what_absence_means():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(0, 1.5, (60, 1))), (60, 100))
    host, time = np.nonzero(counts)
    table = pl.DataFrame({"time": time, "host": host, "packets": counts[host, time]})
    with pytest.raises(NetmendError, match="absent="):
        read(table)
    np.testing.assert_array_equal(matrix_of(read(table, absent="zero")), counts[counts.any(1)])
    assert np.isnan(matrix_of(read(table, absent="missing"))).any()
