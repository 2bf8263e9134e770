"""Limits that a stream is given, and ceilings that it finds."""

import numpy as np
import pytest

from netmend import NetmendError, Stream


def results(stream, truth):
    """The values, lower and upper bounds of the fills, when every fifth cell is hidden."""
    hidden = np.arange(truth.size).reshape(truth.shape) % 5 == 0
    slots = [stream.update(slot) for slot in np.where(hidden, np.nan, truth)][100:]
    parts = np.array([(f.values, f.lower, f.upper) for f in slots]).swapaxes(0, 1)
    return np.where(hidden[100:], parts, np.nan)


def demand():
    return np.random.default_rng(0).normal(900, 200, (200, 3))


def test_a_full_link_keeps_to_its_ceiling_unless_a_maximum_says_otherwise():
    truth = np.minimum(demand(), 1000)
    assert np.nanmax(results(Stream(), truth)) == 1000
    assert np.nanmax(results(Stream(maximum=5000), truth)) > 1000


def test_a_steady_rise_is_no_ceiling():
    truth = np.arange(200.0)[:, None] + np.zeros(3)
    assert np.nanmedian(results(Stream(), truth)[2] - truth[100:]) > -1


def test_limits_bind_all_but_measurements_and_are_saved(tmp_path):
    Stream(minimum=800, maximum=[850, 950, np.nan]).save(tmp_path / "s.npz")
    stream = Stream.load(tmp_path / "s.npz")
    parts = results(stream, demand())
    assert np.nanmin(parts) == 800
    assert np.nanmax(parts, axis=(0, 1))[:2].tolist() == [850, 950] and np.nanmax(parts) > 1000
    assert stream.update([2000, np.nan, 5]).values[[0, 2]].tolist() == [2000, 5]
    assert stream.fitted()[0] <= 850 and stream.forecast(3).upper[0].max() <= 850


def test_limits_that_do_not_fit_are_refused():
    with pytest.raises(NetmendError, match="must not lie above"):
        Stream(minimum=2, maximum=1)
    with pytest.raises(NetmendError, match="must be numbers"):
        Stream(maximum="capacity")
    for slot in ([1.0, 2.0, 3.0], {"a": 1.0, "b": 2.0}):
        with pytest.raises(NetmendError, match=r"maximum=? must be a number"):
            (stream := Stream(maximum=[4, 5])).update(slot)
        assert stream.counts.slots == 0
