"""Series that arrive, fall silent and leave."""

import numpy as np
import pytest
from streams import MODELS, every_model

from netmend import Stream
from netmend.run.live.core import FORGET_AFTER


def test_a_series_never_measured_starts_from_the_others():
    filled = Stream(every="1h", period="1d").update([4, np.nan, 6])
    assert (filled.values[1], filled.status[1]) == (pytest.approx(5), "unsupported")


@every_model
def test_a_silent_series_turns_inactive_and_can_return(settings):
    stream, status = Stream(**settings), []
    for t in range(160):
        slot = {"steady": 10.0 + t % 3} | ({"rare": 4.0} if t % 12 == 0 else {})
        filled = stream.update(slot | ({"dies": 7.0} if t < 20 else {}))
        status.append(filled.status)
    assert [s["dies"] for s in status[20:]] == ["filled"] * 30 + ["inactive"] * 110
    assert all(s["rare"] != "inactive" for s in status)
    assert np.isnan(filled.values["dies"]) and np.isnan(stream.forecast(1).values["dies"])
    assert stream.ages()["dies"] == 140
    assert stream.update({"dies": 7.0, "new": 1.0}).status["dies"] in ("measured", "suspect")


def test_an_array_is_always_filled_unless_max_gap_says_otherwise():
    patient, strict = Stream(), Stream(max_gap=5)
    for t in range(120):
        slot = np.array([3.0, 8.0 if t < 10 else np.nan, np.nan])
        assert list(patient.update(slot).status[1:]) == [
            "filled" if t > 9 else "measured",
            "unsupported",
        ]
        assert (strict.update(slot).status[1] == "inactive") == (t > 14)


@pytest.mark.parametrize("settings", MODELS[::2], ids=str)
def test_series_that_churn_are_forgotten(settings):
    stream = Stream(**settings)
    for n in range(120):
        filled = stream.update({("a", "b"): 5.0, ("a", f"pod{n}"): 9.0}, time=100 * n)
    assert len(stream.series) < FORGET_AFTER / 100 + 4
    assert filled.values["a", "pod119"] == 9
    assert stream.update({}).values["a", "b"] == pytest.approx(5, rel=0.3)
