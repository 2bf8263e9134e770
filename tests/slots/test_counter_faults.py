"""Counters as pollers really record them: late, failing, wrapping, rebooting, changing pace."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import matrix_of, read

import netmend
from netmend import NetmendError

START, DAY, TOP = 1_772_323_200, 288, 2**32


def polls(seconds, counts, **more):
    columns = {"time": START + np.asarray(seconds, int), "octets": np.asarray(counts).astype(int)}
    return pl.DataFrame(columns | more)


def daily(mean, days=4, noise=0.02):
    """Octets in each slot, and the counter at each slot's edge."""
    slots = np.arange(days * DAY)
    octets = mean * (1 + 0.3 * np.sin(2 * np.pi * slots / DAY))
    octets = np.rint(octets * np.random.default_rng(0).lognormal(0, noise, len(slots)))
    return octets, np.append(0, octets.cumsum())


def without(table, first, stop):
    return pl.concat([table[:first], table[stop:]])


def filled_octets(table, **options):
    return netmend.fill(table, counter=True, **options).values["octets"].to_numpy()[1:]


@pytest.mark.parametrize("late", [5, 60, 120, 200, 290, 450])
@pytest.mark.parametrize("top", [TOP, 2**62])
def test_a_constant_rate_is_its_own_percentile_however_late_the_polls(late, top):
    seconds = np.unique(
        300 * np.arange(2 * DAY) + np.random.default_rng(late).integers(0, late, 2 * DAY)
    )
    filled = netmend.fill(
        polls(seconds, (10**12 + 5_000_000 * seconds) % top), counter=True, rate="bit/s"
    )
    assert filled.summary.to_dict()["step"] == "5min"
    assert filled.quantile(0.95).row(0)[:3] == pytest.approx([40e6] * 3, rel=1e-6)


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(1, 290),
    st.sampled_from([TOP, 2**62]),
    st.sampled_from([0, 0.05, 0.2]),
)
def test_the_volume_is_kept_under_jitter_wraps_and_lost_or_failed_polls(seed, late, top, loss):
    rng, edges = np.random.default_rng(seed), 300 * np.arange(121)
    counted = rng.integers(TOP) + np.append(0, rng.uniform(3e8, 5e8, 120).cumsum())
    inner = (edges > 900) & (edges < edges[-4])
    seconds = edges + inner * rng.integers(late, size=len(edges))
    counts = np.interp(seconds, edges, counted).astype(int)
    shown = np.where(inner & (rng.random(len(edges)) < loss / 4), 0, counts % top)
    table = polls(seconds, shown).filter(~inner | (rng.random(len(edges)) >= loss))
    assert filled_octets(table, step="5min")[:120].sum() == pytest.approx(
        counts[-1] - counts[0], rel=1e-9
    )


@pytest.mark.parametrize("phase", [60, 150])
def test_reading_off_between_polls_keeps_the_traffics_variance(phase):
    counted = np.append(0, np.random.default_rng(0).normal(1e6, 3e5, 40_000).cumsum())
    seconds = 300 * np.arange(3999) + phase * (np.arange(3999) > 3)
    found = matrix_of(read(polls(seconds, counted[seconds // 30]), counter=True))[0]
    assert np.nanstd(found) == pytest.approx(np.diff(counted[::10]).std(), rel=0.03)


def test_late_polls_leave_a_percentile_in_doubt_and_punctual_ones_do_not():
    octets, counted = daily(1e9, noise=0.1)
    truth, edges = np.quantile(octets, 0.95, method="inverted_cdf"), 300 * np.arange(len(counted))
    assert (
        netmend.fill(polls(edges, counted), counter=True).quantile(0.95).row(0)[:3] == (truth,) * 3
    )
    seconds = np.minimum(edges + np.random.default_rng(1).integers(120, size=len(edges)), edges[-1])
    late = netmend.fill(polls(seconds, np.interp(seconds, edges, counted)), counter=True)
    _, lower, upper, *_ = late.quantile(0.95).row(0)
    assert 0.93 * truth < lower < truth < upper < 1.07 * truth


@pytest.mark.parametrize("reading", [0, TOP - 1, 12345])
@pytest.mark.parametrize("gap", [0, 12])
def test_a_reading_that_the_counter_does_not_carry_on_from_is_a_gap(reading, gap):
    octets, counted = daily(1e6, days=1)
    counts = 5e11 + counted
    counts[100] = reading
    found = filled_octets(without(polls(300 * np.arange(DAY + 1), counts), 101, 101 + gap))
    np.testing.assert_allclose(found, octets, rtol=0.15)
    assert found.sum() == pytest.approx(octets.sum())


def test_wraps_inside_a_gap_are_counted_from_the_traffic_expected_there():
    octets, counted = daily(4e8)
    table = without(polls(300 * np.arange(len(counted)), counted % TOP), 700, 740)
    assert filled_octets(table).sum() == pytest.approx(octets.sum())


def test_a_wrap_that_was_inferred_does_not_beget_more():
    """Polled half as often, a busy port passes a whole turn by day, and not by night."""
    octets, counted = daily(1.9e9, days=6)
    edges = np.arange(len(counted))
    table = polls(300 * edges, counted % TOP).filter((edges < 4 * DAY) | (edges % 2 == 0))
    assert filled_octets(table).sum() == pytest.approx(octets.sum())


@pytest.mark.parametrize(("name", "options"), [("sysUpTime", {}), ("age", {"uptime": "age"})])
def test_uptime_shows_a_reboot_that_the_counter_hides(name, options):
    octets, counted = daily(1e9)
    edges = np.arange(len(counted))
    counts = np.where(edges < 110, counted, counted - counted[110])
    uptime = 30_000 * np.where(edges < 110, edges, edges - 110)
    table = without(polls(300 * edges, counts, **{name: uptime}), 100, 300)
    assert filled_octets(table, **options)[99:300].sum() == pytest.approx(
        octets[99:300].sum(), rel=0.1
    )


def test_a_counter_that_wraps_too_fast_is_refused():
    _, counted = daily(4e9, days=1)
    with pytest.raises(NetmendError, match="wraps too fast for polls every 5min"):
        netmend.fill(polls(300 * np.arange(len(counted)), counted % TOP), counter=True)


def test_a_fast_counter_that_is_polled_fast_enough_is_not_refused_for_the_others_pace():
    often, seldom = np.arange(0, 86401, 60), np.arange(0, 86401, 300)
    tables = [polls(seldom, 1000 * seldom, port=f"p{n}") for n in range(3)]
    tables.append(polls(often, 20_000_000 * often % TOP, port="p3"))
    assert matrix_of(read(pl.concat(tables), counter=True))[3, 1:] == pytest.approx(6e9)


def test_a_counter_that_wraps_every_few_polls_is_noticed_and_noise_is_not():
    _, counted = daily(8e8, days=1)
    with pytest.raises(NetmendError, match="cumulative"):
        read(polls(300 * np.arange(len(counted)), counted % TOP))
    noise = np.random.default_rng(0).integers(TOP, size=(300, 12))
    wide = pl.DataFrame(
        {"time": START + 300 * np.arange(12)} | {f"s{n}": x for n, x in enumerate(noise)}
    )
    assert len(read(wide).keys) == 300


def test_a_ports_speed_is_carried_and_limits_the_fills():
    octets, counted = daily(3.2e9)
    counted = np.append(0, np.minimum(octets, 3.75e9).cumsum())
    table = polls(300 * np.arange(len(counted)), 1e13 + counted, ifHighSpeed=100)
    filled = netmend.fill(without(table, 600, 700), counter=True, rate="bit/s")
    assert set(filled.values["ifHighSpeed"]) == {100}
    assert filled.upper["octets"].max() == pytest.approx(100e6)


@pytest.mark.parametrize(("before", "after"), [(60, 300), (300, 60), (300, 600), (300, 900)])
def test_a_change_of_poll_interval_loses_nothing(before, after):
    octets, counted = daily(1e9)
    seconds = np.append(np.arange(0, 86400 * 2, before), np.arange(86400 * 2, 86400 * 4 + 1, after))
    table = polls(seconds, 1e13 + np.interp(seconds, 300 * np.arange(len(counted)), counted))
    filled = netmend.fill(table, counter=True)
    values, lower, upper = (
        x["octets"].to_numpy()[1:] for x in (filled.values, filled.lower, filled.upper)
    )
    assert values.sum() == pytest.approx(octets.sum())
    assert np.mean((lower <= octets + 1) & (octets - 1 <= upper)) > 0.88
    assert np.quantile((upper - lower) / octets, 0.9) < 0.08
    truth, (value, least, most, *_) = np.quantile(octets, 0.95), filled.quantile(0.95).row(0)
    assert value == pytest.approx(truth, rel=0.01)
    assert 0.999 * least <= truth <= 1.001 * most


def test_a_port_that_is_dark_at_the_months_end_is_ranked_there_too():
    octets, counted = daily(1e9, days=8)
    table = polls(300 * np.arange(len(counted)), 1e13 + counted, port="a")
    table = pl.concat([table, table[: 6 * DAY + 1].with_columns(port=pl.lit("b"))])
    found = netmend.fill(table, counter=True).quantile(0.95)
    assert found["estimated"].to_list() == [0, 0.25]
    assert found["value"][1] == pytest.approx(np.quantile(octets, 0.95), rel=0.005)


@pytest.mark.parametrize("step", ["5min", "1d"])
def test_a_window_holds_the_traffic_between_its_two_times(step):
    octets, counted = daily(1e9, noise=0.3)
    table = polls(300 * np.arange(len(counted)), 1e13 + counted)
    found = netmend.fill(
        table, counter=True, step=step, start="2026-03-02", end="2026-03-04"
    ).values
    assert found["octets"].sum() == octets[DAY : 3 * DAY].sum()
    longer = netmend.fill(table, counter=True, step=step, start="2026-03-02", end="2026-03-06")
    assert longer.values["time"][-1] == START + 5 * 86400


def test_polls_at_no_round_interval_are_counted_from_the_first():
    seconds, rises = 7 + 23 * np.arange(200), np.where(np.arange(200) < 3, 10**9, 1000)
    table = pl.concat(polls(seconds + lag, rises.cumsum(), port=f"p{lag}") for lag in (0, 1))
    found = netmend.fill(table, counter=True).values.filter(port="p0")
    assert found["octets"].sum() == pytest.approx(rises[1:].sum())


@pytest.mark.parametrize(("leap", "options"), [(1e14, {}), (1e12, {"maximum": 2e9})])
def test_a_device_swapped_in_a_gap_does_not_put_its_count_into_the_fills(leap, options):
    octets, counts = daily(1e9)
    counts[620:] += leap
    table = without(polls(300 * np.arange(len(counts)), counts + 2**40), 600, 650)
    np.testing.assert_allclose(filled_octets(table, **options), octets, rtol=0.15)


def test_an_uptime_that_is_a_percentage_shows_no_reboots():
    octets, counts = daily(1e9)
    share = np.random.default_rng(0).uniform(99, 100, len(counts))
    table = polls(300 * np.arange(len(counts)), counts + 2**40, uptime=share)
    np.testing.assert_allclose(filled_octets(table), octets)


@pytest.mark.parametrize("repeats", [None, "sum", "max"])
def test_volumes_have_the_same_rate_in_longer_slots(repeats):
    table = polls(300 * np.arange(DAY), np.full(DAY, 600))
    filled = netmend.fill(table, rate="bit/s", step="1h", repeats=repeats)
    np.testing.assert_allclose(filled.values["octets"], 16)


def test_a_column_named_as_a_rate_is_not_divided_again():
    table = polls(300 * np.arange(DAY), np.full(DAY, 600)).rename({"octets": "in_Mbps"})
    with pytest.raises(NetmendError, match="'in_Mbps' is named as a rate"):
        netmend.fill(table, rate="bit/s")
