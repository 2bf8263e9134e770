from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import START, assert_is_traffic, long_table, matrix_of, read, traffic

from netmend import NetmendError
from netmend.parsing.durations import parse_duration

EPOCH = 1_772_409_600


def one_series(times, values=None):
    values = np.cos(np.arange(len(times))) if values is None else values
    return pl.DataFrame({"time": times, "value": values})


def respelled(expression):
    return long_table().with_columns(time=expression)


@pytest.mark.parametrize(
    "pattern",
    [
        "%FT%TZ",
        "%F %T%.3f",
        "%F %R +0000",
        "%F %T UTC",
        "%Y/%m/%d %R",
        "%d.%m.%Y %R",
        "%d-%b-%y %T",
        "%b %d, %Y %I:%M %p",
        "%a, %d %b %Y %T GMT",
        "%c",
        "%Y%m%d-%H%M",
        "%Y%m%d%H%M%S",
    ],
)
def test_spellings_of_a_date(pattern):
    assert_is_traffic(read(respelled(pl.col("time").dt.to_string(pattern))))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("kind", [pl.Int64, pl.String])
def test_epoch_units_are_told_apart_and_kept(unit, kind):
    whole = respelled(pl.col("time").dt.epoch(unit).cast(kind))
    stamps = whole["time"].unique(maintain_order=True)
    assert_is_traffic(read(whole))
    assert read(whole.filter(pl.col("time") != stamps[3])).time.labels.to_list() == stamps.to_list()


def test_spreadsheet_day_numbers():
    assert_is_traffic(read(respelled((pl.col("time").dt.epoch("s") / 86400 + 25569).round(6))))


def test_a_date_column_and_a_time_column_are_joined():
    time = pl.col("time").dt
    assert_is_traffic(
        read(long_table().with_columns(Date=time.to_string("%F"), time=time.to_string("%R")))
    )


@pytest.mark.parametrize(("pattern", "order"), [("%d/%m/%Y %R", "dmy"), ("%m/%d/%y %R", "mdy")])
def test_day_and_month_are_never_guessed(pattern, order):
    table = respelled(pl.col("time").dt.to_string(pattern))
    with pytest.raises(NetmendError, match=r"day first or month first.*date_order="):
        read(table)
    assert_is_traffic(read(table, date_order=order))


def test_a_two_digit_year_in_front_is_not_taken_for_a_day():
    table = one_series(["26-01-13", "26-01-14", "26-01-16"])
    with pytest.raises(NetmendError, match="date_order="):
        read(table)
    assert read(table, date_order="ymd").time.labels[2] == "26-01-15"
    assert read(one_series(["13/01/26", "14/01/26", "16/01/26"])).time.labels[2] == "15/01/26"


def test_a_day_past_twelve_settles_the_order():
    labels = read(one_series(["11/03/2026", "13/03/2026", "14/03/2026"])).time.labels
    assert labels.to_list() == ["11/03/2026", "12/03/2026", "13/03/2026", "14/03/2026"]


@given(
    st.integers(0, 1000),
    st.sampled_from([10, 60, 300]),
    st.booleans(),
    st.sampled_from([0.3, 0.95]),
)
def test_jitter_and_staggered_polls_make_no_false_holes(seed, step, staggered, kept):
    rng = np.random.default_rng(seed)
    seen = rng.random((12, 80)) < kept
    seen[:, [0, -1]] = True
    series, slots = np.nonzero(seen)
    phases = rng.uniform(0, step, 12) * staggered
    times = EPOCH + slots * step + phases[series] + rng.uniform(-0.1, 0.1, len(slots)) * step
    dataset = read(one_series(times.round(3)).with_columns(host=series))
    assert dataset.time.step == step * 10**6
    for found, expected in zip(~np.isnan(matrix_of(dataset)), seen, strict=True):
        np.testing.assert_array_equal(np.trim_zeros(found), expected)


@pytest.mark.parametrize(
    "day", [datetime(2026, 3, 28, 22, tzinfo=UTC), datetime(2026, 10, 24, 22, tzinfo=UTC)]
)
def test_daylight_saving_makes_no_hole_and_no_clash(day):
    local = [
        (day + n * timedelta(minutes=15)).astimezone(ZoneInfo("Europe/Paris")) for n in range(24)
    ]
    for text, options in [
        ([time.isoformat() for time in local], {}),
        ([time.strftime("%F %T") for time in local], {"timezone": "Europe/Paris"}),
    ]:
        table = one_series(text)
        dataset = read(
            table.with_row_index().filter(pl.col("index") != 20).drop("index"), **options
        )
        assert dataset.time.labels.to_list() == text
        np.testing.assert_array_equal(
            np.delete(matrix_of(dataset), 20), np.delete(table["value"], 20)
        )


def test_local_midnights_stay_one_day_apart():
    days = pl.datetime_range(
        datetime(2026, 3, 20), datetime(2026, 4, 9), "1d", time_zone="Europe/Paris", eager=True
    )
    dataset = read(one_series(days))
    assert dataset.time.labels.to_list() == days.to_list()
    assert dataset.time.period == 7


def test_the_period_is_a_day_of_slots():
    assert read(long_table()).time.period == 288
    assert read(one_series([1, 2, 3, 5])).time.period is None


@pytest.mark.parametrize(
    ("rule", "merge"), [(None, np.nanmean), ("sum", np.nansum), ("max", np.nanmax)]
)
def test_a_longer_step_bins(rule, merge):
    dataset = read(long_table(), step="15min", repeats=rule)
    np.testing.assert_allclose(matrix_of(dataset), merge(traffic().reshape(3, -1, 3), axis=2))
    assert dataset.time.labels[1] == START + timedelta(minutes=15)


def test_irregular_times_ask_for_a_step():
    table = one_series(EPOCH + np.random.default_rng(0).uniform(0, 6000, 300))
    with pytest.raises(NetmendError, match="step="):
        read(table)
    assert matrix_of(read(table, step="10m")).shape == (1, 10)


def test_copies_count_once_and_clashes_name_their_rows():
    table = long_table()
    assert_is_traffic(read(pl.concat([table, table.head(7)])))
    clashing = pl.concat([table, table.head(1).with_columns(value=1.0)])
    with pytest.raises(NetmendError, match=r"row 0 and row 140 .*repeats="):
        read(clashing)
    assert matrix_of(read(clashing, repeats="last"))[0, 0] == 1


@pytest.mark.parametrize(
    "stray", [datetime(1970, 1, 1), datetime(2027, 3, 2), datetime(9999, 1, 1, 0, 0, 7)]
)
def test_a_stray_time_names_its_row(stray):
    table = long_table()
    table[17, "time"] = stray
    with pytest.raises(NetmendError, match=f"row 17: the time {stray.year}"):
        read(table)


def test_a_huge_grid_is_refused():
    with pytest.raises(NetmendError, match="past the limit"):
        read(one_series([EPOCH, EPOCH + 1, EPOCH + 10**8]))


def test_durations():
    assert [
        parse_duration(x) / 1e6 for x in ("1h30m", "5 minutes", 2.5, "250ms", timedelta(1))
    ] == [5400, 300, 2.5, 0.25, 86400]
    for bad in ("soon", "0s", "-5m", "5 parsecs"):
        with pytest.raises(NetmendError, match="length of time"):
            parse_duration(bad)


@pytest.mark.parametrize(
    ("zone", "form"),
    [("Europe/Paris", "%Z"), ("America/New_York", "%Z"), ("Asia/Shanghai", "%z %Z")],
)
def test_names_of_zones_are_read_across_clock_changes(zone, form):
    ticks = (1_792_800_000 + 3600 * np.arange(300)) * 10**6
    times = pl.Series(ticks).cast(pl.Datetime("us", zone)).dt.to_string(f"%F %T {form}")
    axis = read(pl.DataFrame({"time": times, "value": 1.0})).time
    np.testing.assert_array_equal(axis.ticks, ticks)


def test_a_name_of_several_zones_is_refused():
    with pytest.raises(NetmendError, match="CST"):
        read(pl.DataFrame({"time": ["2026-03-02 00:00 CST", "2026-03-02 00:05 CST"], "value": 1.0}))


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_series_that_misses_the_first_pass_of_a_repeated_hour(order):
    ticks = (1_792_879_200 + 900 * np.arange(24)) * 10**6
    times = pl.Series(ticks).cast(pl.Datetime("us", "Europe/Paris")).dt.to_string("%F %T")
    expected = np.tile(np.arange(24.0) % 7, (2, 1))
    expected[1, 8:12] = np.nan
    assert times[8] == times[12]
    table = pl.DataFrame(
        {
            "time": times.gather(np.arange(48) // 2),
            "host": ["a", "b"] * 24,
            "value": expected.T.ravel(),
        }
    )
    dataset = read(table.drop_nans()[::order], timezone="Europe/Paris", counter=False)
    np.testing.assert_array_equal(matrix_of(dataset), expected)


def test_a_lost_day_and_daily_bins_keep_to_local_midnight():
    hours = pl.datetime_range(
        datetime(2026, 3, 25), datetime(2026, 4, 2, 23), "1h", time_zone="Europe/Paris", eager=True
    )
    midnights = hours.filter(hours.dt.hour() == 0)
    binned = read(one_series(hours, 1.0), step="1d", repeats="sum")
    assert binned.time.labels.to_list() == midnights.to_list()
    assert matrix_of(binned)[0].tolist() == [24] * 4 + [23] + [24] * 4
    daily = read(one_series(midnights.gather([0, 1, 2, 3, 4, 5, 7, 8])))
    assert daily.time.labels.to_list() == midnights.to_list()


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("day", ["first", "15th", "last"])
def test_months_are_months(day, every):
    firsts = pl.date_range(datetime(2023, 1, 1), datetime(2026, 12, 1), f"{every}mo", eager=True)
    days = {"first": firsts, "15th": firsts.dt.offset_by("14d"), "last": firsts.dt.month_end()}
    text = days[day].cast(pl.String)
    dataset = read(one_series(text.gather([n for n in range(len(text)) if n not in (7, 13)])))
    assert dataset.time.labels.to_list() == text.to_list()
    assert np.flatnonzero(np.isnan(matrix_of(dataset))).tolist() == [7, 13]


def test_days_are_binned_into_months():
    days = pl.date_range(datetime(2024, 1, 1), datetime(2024, 4, 30), eager=True)
    assert matrix_of(read(one_series(days, 1.0), step="1mo", repeats="sum")).tolist() == [
        [31, 29, 31, 30]
    ]


def test_the_fill_is_told_when_the_clocks_change():
    ticks = (1_792_800_000 + 3600 * np.arange(60)) * 10**6
    axis = read(one_series(pl.Series(ticks).cast(pl.Datetime("us", "Europe/Paris")))).time
    assert axis.clock_changes == ((25, -1),)
