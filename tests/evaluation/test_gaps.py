import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import NetmendError
from netmend.evaluation.gaps import PATTERNS, GapPattern

ORIGINS = np.repeat(np.arange(40), 25)


def drawn(pattern, share=0.2, length=None, slots=600, seed=0):
    return GapPattern(pattern, share, length).draw(ORIGINS, slots, np.random.default_rng(seed))


@given(st.sampled_from(list(PATTERNS)), st.floats(0.1, 0.9), st.integers(0, 99))
def test_about_the_share_asked_for_is_hidden(pattern, share, seed):
    hidden = drawn(pattern, share, seed=seed)
    assert hidden.shape == (1000, 600) and hidden.mean() == pytest.approx(share, abs=0.08)


def test_an_outage_takes_one_origin_for_whole_stretches():
    hidden = drawn("outage", length=12).reshape(40, 25, 50, 12)
    assert (hidden == hidden[:, :1, :, :1]).all() and (hidden != hidden[:1]).any()


def test_a_blackout_takes_every_series():
    hidden = drawn("blackout", length=6).reshape(1000, 100, 6)
    assert (hidden == hidden[:1, :, :1]).all()


def test_pairs_are_hidden_whole():
    assert set(drawn("pairs").sum(axis=1)) == {0, 600}


@pytest.mark.parametrize(
    ("pattern", "slots", "period", "length"),
    [("outage", 9000, 288, 144), ("blackout", 9000, 288, 24), ("outage", 100, 288, 5)],
)
def test_the_usual_length_follows_the_period_and_fits_the_data(pattern, slots, period, length):
    assert GapPattern(pattern, 0.2).sized(slots, period).length == length


@pytest.mark.parametrize(
    "arguments", [("holes", 0.2), ("sample", 20), ("sample", 0.2, 5), ("outage", 0.2, 0)]
)
def test_bad_settings_are_refused(arguments):
    with pytest.raises(NetmendError):
        GapPattern(*arguments)
