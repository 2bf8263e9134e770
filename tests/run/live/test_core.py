"""What the commands ask of a stream's core."""

import numpy as np
import pytest

from netmend.models.online.settings import StreamSettings
from netmend.run.live.core import Core

HOUR = 3600 * 10**6


def wave(hour):
    return 100 + 80 * np.sin(hour * np.pi / 12 + np.arange(3.0))[:, None]


def learned(hours, **settings):
    core = Core(StreamSettings(**settings), HOUR)
    for hour in range(hours):
        core.update_named(["a", "b", "c"], wave(hour), hour * HOUR, True)
    return core


@pytest.mark.parametrize("settings", [{}, {"rank": 2}], ids=str)
def test_a_false_leap_is_undone_with_every_series_and_the_time_of_day(settings):
    core = learned(240, **settings)
    for hour in range(50_043, 50_053):
        core.update_named(["a"], wave(240)[:1], hour * HOUR, True)
    core.rewind(240 * HOUR)
    assert core.ages()[0].tolist() == [0, 0, 0]
    for hour in range(240, 250):
        (filled,) = core.update_named(["a", "b"], wave(hour)[:2], hour * HOUR, True)
        if not settings:  # CP has no profile.
            assert filled.values[2] == pytest.approx(wave(hour)[2, 0], abs=15)
    assert (core.counts.late, core.ages()[0].tolist()) == (0, [0, 0, 10])


def test_no_series_is_active_after_a_long_silence():
    core = learned(5)
    assert core.any_active()
    core.update_named([], np.zeros((0, 1)), 100 * HOUR, True)
    assert not core.any_active()


def test_the_owner_gets_back_its_arrays_and_its_plain_values(tmp_path):
    owner = {"done": 3, "readings": np.array([2**63 + 1], np.uint64)}
    learned(2).save(tmp_path / "s.npz", owner)
    np.testing.assert_equal(Core.load(tmp_path / "s.npz")[1], owner)
