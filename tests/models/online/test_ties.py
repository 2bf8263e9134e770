"""Ties between series: the conditioning against plain NumPy, and planted networks."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from netmend import Stream
from netmend.models.online import conditioning, relatives


def test_each_series_is_conditioned_on_the_measured_others():
    rng = np.random.default_rng(0)
    sigma = np.corrcoef(rng.normal(size=(9, 14)))
    known, dropped = np.arange(9) % 4 > 0, 2 * (np.arange(9) == 5).astype(np.int8)
    scores = (rng.normal(size=(9, 3)) * known[:, None]).astype(np.float32)
    means, spreads = np.zeros((9, 2, 3), np.float32), np.ones((9, 2))
    matrices = (m[None].astype(np.float32) for m in (sigma, np.linalg.inv(sigma)))
    block = np.arange(9, dtype=np.int32)[None]
    conditioning.condition(block, *matrices, np.zeros(3), scores, known, dropped, means, spreads)

    def check(own, entry, without):
        given = np.setdiff1d(np.flatnonzero(known), without)
        slopes = np.linalg.solve(sigma[np.ix_(given, given)], sigma[given, own])
        assert_allclose(means[own, entry], slopes @ scores[given], atol=1e-4)
        assert_allclose(spreads[own, entry] ** 2, 1 - slopes @ sigma[given, own], atol=1e-4)

    for own in range(9):
        check(own, 0, [own])
    check(5, 1, np.argsort(-np.abs(sigma[5]) * known)[:3])


def links(count, slots, rng):
    """Unrelated links whose traffic the past says little of, shape (slots, count)."""
    return rng.lognormal(0, 0.4, (slots, count)) * 10 ** rng.uniform(2, 4, count)


def scores(truth, hidden):
    """The L1 error and the coverage over the hidden cells of the second half."""
    stream = Stream()
    slots = [stream.update(slot) for slot in np.where(hidden, np.nan, truth)]
    values, lower, upper = np.array([(f.values, f.lower, f.upper) for f in slots]).swapaxes(0, 1)
    scored = hidden & (np.arange(len(truth)) >= len(truth) // 2)[:, None]
    held = (lower <= truth) & (truth <= upper)
    return np.abs(values - truth)[scored].sum() / truth[scored].sum(), held[scored].mean()


@pytest.mark.parametrize("count", [30, 300], ids=["one block", "several"])
def test_a_dark_port_follows_the_far_end_of_its_link(count):
    rng = np.random.default_rng(1)
    truth = np.tile(links(count, 400, rng), 2) * rng.normal(1, 0.005, (400, 2 * count))
    hidden = (rng.random((10, 2 * count)) < 0.2).repeat(40, axis=0)
    hidden[:, :count] &= ~hidden[:, count:]
    order = rng.permutation(2 * count)
    error, coverage = scores(truth[:, order], hidden[:, order])
    assert error < 0.08  # Each series alone leaves 0.3.
    assert 0.85 < coverage < 0.97


def test_a_value_column_follows_another_of_its_series():
    rng, stream, errors = np.random.default_rng(2), Stream(values=["bits", "packets"]), []
    for t, packets in enumerate(links(8, 300, rng)):
        lost = rng.random(8) < 0.2
        columns = {"bits": np.where(lost, np.nan, 6000 * packets), "packets": packets}
        filled = stream.update(pl.DataFrame({"host": list("abcdefgh"), **columns}), t)
        errors += list(np.abs(filled.values["bits"].to_numpy() / (6000 * packets) - 1)[lost])
    assert np.mean(errors[-150:]) < 0.05


@pytest.mark.parametrize("largest", [6, 320])
def test_ties_follow_series_that_come_and_go(largest, monkeypatch):
    monkeypatch.setattr(relatives, "LARGEST_BLOCK", largest)
    monkeypatch.setattr(relatives, "SPLIT_BLOCK", largest)
    rng, stream, errors = np.random.default_rng(3), Stream(), []
    for t, traffic in enumerate(links(8, 420, rng)):
        # The first two links are forgotten, and the last two come late.
        present = range(6) if t < 60 else range(2, 6) if t < 120 else range(2, 8)
        slot = {f"{link}{end}": traffic[link] for link in present for end in "ab"}
        lost = rng.choice(list(slot))
        truth = slot.pop(lost)
        errors.append(abs(stream.update(slot, 10 * t).values.get(lost, truth) / truth - 1))
    assert len(stream.series) == 12
    assert np.mean(errors[-60:]) < 0.06
