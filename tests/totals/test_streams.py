"""Totals, slot by slot."""

import networks
import numpy as np
import pytest
from networks import BURST, DAY, NAMES, NODES, SLOTS, WEIGHTS, error

from netmend import NetmendError, Stream, Totals

TRUTH = networks.traffic()
OBSERVED, TOTALS = networks.with_outages(TRUTH), 8 * networks.totals_of(TRUTH)


def run(stream, totals, slots=range(SLOTS)):
    """Values and both bounds."""
    given = (None if totals is None else Totals(totals[:, t], WEIGHTS) for t in slots)
    results = [stream.update(OBSERVED[..., t], totals=x) for t, x in zip(slots, given, strict=True)]
    return np.stack([[x.values, x.lower, x.upper] for x in results], axis=-1), results[-1].summary


def test_totals_find_a_burst_and_wrong_ones_cost_nothing():
    (values, lower, upper), _ = run(Stream(period=DAY), TOTALS)
    without = error(run(Stream(period=DAY), None)[0][0], TRUTH, OBSERVED)
    assert values[BURST] == pytest.approx(TRUTH[BURST], rel=0.05)
    assert error(values, TRUTH, OBSERVED) < 0.2 * without
    assert 0.82 < ((lower <= TRUTH) & (upper >= TRUTH))[np.isnan(OBSERVED)].mean() < 0.98
    (values, *_), summary = run(Stream(period=DAY), np.random.default_rng(0).permutation(TOTALS, 1))
    assert error(values, TRUTH, OBSERVED) < 1.05 * without and "totals disagree" in str(summary)


def test_a_run_of_zeros_is_a_gap():
    zeros, lost = TOTALS.copy(), TOTALS.copy()
    zeros[0, 60:], lost[0, 60:] = 0, np.nan
    np.testing.assert_array_equal(*(run(Stream(), x, range(70))[0] for x in (zeros, lost)))


def test_a_resumed_stream_equals_an_unbroken_one(tmp_path):
    run(stream := Stream(period=DAY), TOTALS, range(70))
    stream.save(tmp_path / "stream.npz")
    resumed, _ = run(Stream.load(tmp_path / "stream.npz"), TOTALS, range(70, 120))
    np.testing.assert_array_equal(resumed, run(stream, TOTALS, range(70, 120))[0])


def test_labelled_totals_may_come_and_go():
    stream, names = Stream(period=DAY), NAMES.tolist()
    for t in range(112):
        slot = {(a, b): OBSERVED[i, j, t] for i, a in enumerate(names) for j, b in enumerate(names)}
        ingress = dict(zip(names[t % 2 :], TOTALS[t % 2 : NODES, t], strict=True)) | {"New": 1.0}
        egress = networks.as_table(TOTALS[NODES:, t : t + 1], ["destination"]).drop("time")
        filled = stream.update(slot, totals=[Totals(ingress, keys="origin"), egress])
    assert filled.values["Ber", "Dub"] == pytest.approx(TRUTH[1, 3, 111], rel=0.05)


def test_bad_totals_leave_the_stream_as_it_was():
    stream = Stream()
    for slot, totals, message in [
        (TRUTH[..., 0], Totals(TOTALS[:3, 0], WEIGHTS), "must have shape"),
        ({"a->b": 1, "b->a": 2}, Totals({"x": 1, "y": 2}, keys="origin"), "match nothing"),
    ]:
        with pytest.raises(NetmendError, match=message):
            stream.update(slot, totals=totals)
    assert stream.counts.slots == 0
