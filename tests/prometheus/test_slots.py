import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from netmend.run.serve.slots import lookback, to_slots
from netmend.sources.prometheus.samples import Samples

STEP = 60_000


def one_series(ticks, values):
    return Samples([()], np.zeros(len(ticks), np.int32), np.array(ticks), np.array(values, float))


def slot_by_slot(samples, first, count, counter):
    """As when live, where each poll sees only the samples around its slot."""
    slots = []
    for end in first + STEP * np.arange(count):
        near = (samples.ticks > end - lookback(STEP)) & (samples.ticks <= end + STEP // 2)
        slots += to_slots(samples.where(near), end, 1, STEP, STEP, counter)[0].tolist() or [np.nan]
    return slots


@given(st.integers(0, STEP), st.integers(0, 99), st.sampled_from([1, 2, 4]))
def test_jitter_at_any_phase_leaves_no_hole_and_a_steady_rate_steady(phase, seed, scrapes):
    jitter = np.random.default_rng(seed).integers(-5000, 5000, 40 * scrapes)
    ticks = phase + STEP // scrapes * np.arange(40 * scrapes) + jitter
    samples = one_series(ticks, 3 * ticks)
    assert not np.isnan(slot_by_slot(samples, 4 * STEP, 30, counter=False)).any()
    np.testing.assert_allclose(slot_by_slot(samples, 4 * STEP, 30, counter=True), 3 * STEP)


@given(st.integers(0, 999), st.booleans())
def test_catching_up_gives_the_slots_that_live_polls_give(seed, counter):
    rng = np.random.default_rng(seed)
    ticks = (STEP * np.arange(40) + rng.integers(-9000, 9000, 40))[rng.random(40) < 0.7]
    samples = one_series(ticks, rng.uniform(1, 9, len(ticks)).cumsum())
    at_once = to_slots(samples, 3 * STEP, 30, STEP, STEP, counter)[:, 0]
    np.testing.assert_array_equal(at_once, slot_by_slot(samples, 3 * STEP, 30, counter))


def test_lost_scrapes_and_resets_are_missing_and_a_wrap_is_not():
    ticks = STEP * np.array([0, 1, 2, 5, 6, 7, 8]) - 20_000
    samples, gap = one_series(ticks, [100, 110, 120, 150, 160, 4, 14]), np.nan
    gauge, counter = (to_slots(samples, 0, 9, STEP, STEP, kind)[:, 0] for kind in (False, True))
    np.testing.assert_array_equal(gauge, [100, 110, 120, gap, gap, 150, 160, 4, 14])
    np.testing.assert_array_equal(counter, [gap, 10, 10, gap, gap, gap, 10, gap, 10])
    wrapping = one_series(ticks[:3], [2**32 - 15, 2**32 - 5, 5])
    assert to_slots(wrapping, STEP, 2, STEP, STEP, True).tolist() == [[10], [10]]


def test_a_slot_with_none_of_its_frequent_scrapes_is_missing():
    samples = one_series([STEP - 5000, 2 * STEP + 5000], [1, 2])
    slots = to_slots(samples, STEP, 3, STEP, STEP // 6, False)
    np.testing.assert_array_equal(slots[:, 0], [1, np.nan, 2])
