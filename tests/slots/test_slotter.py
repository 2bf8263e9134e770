"""A stream's slots are a file's, however its samples are ordered and cut."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from netmend.parsing.numbers import Numbers
from netmend.slots.backlog import Backlog
from netmend.slots.grid import Grid
from netmend.slots.measures import dense
from netmend.slots.samples import Samples
from netmend.slots.slotter import Slotter

POLL, POLLS, SERIES = 60_000_000, 90, 5


def polled(rng, jitter, counter):
    phases = rng.uniform(0, POLL, (SERIES, 1))
    ticks = POLL * (2 + np.arange(POLLS)) + phases + POLL * rng.uniform(0, jitter, (SERIES, POLLS))
    values = rng.integers(2e8, 3e8, ticks.shape)
    if counter:
        values = values.cumsum(axis=1) + 10**12
        values[1] %= 2**32
        values[2, rng.integers(10, 80) :] -= 10**12
        values[3, rng.integers(10, 80, 3)] = 0
    kept = rng.random(ticks.shape) < 0.85
    kept[:, :3] = True
    columns = {"x": Numbers(values[kept].astype(float))}
    return Samples(np.nonzero(kept)[0].astype(np.int32), ticks[kept].astype(np.int64), columns)


@given(
    st.integers(0, 9999), st.sampled_from([0, 0.05, 0.3]), st.booleans(), st.sampled_from([1, 5])
)
def test_jitter_gaps_resets_order_and_cuts_change_nothing(seed, jitter, counter, polls):
    rng, step = np.random.default_rng(seed), polls * POLL
    samples, shape = polled(rng, jitter, counter), (SERIES, POLLS // polls + 6)
    slotter = Slotter(Grid(0, step, POLL, polls > 1), ["x"] * counter)
    shuffled = samples.take(rng.permutation(len(samples)))
    slots = slotter.grid.slots(shuffled.series, shuffled.ticks)
    expected = dense(slotter.whole(shuffled, "x", slots), shape).values

    # Each series' own samples come in order, but the series lag one another.
    arrivals = samples.ticks + rng.integers(0, 2 * POLL, SERIES)[samples.series]
    backlog, found, done, since = Backlog(slotter), np.full(shape, np.nan), 0, 0
    for stop in np.unique([*rng.integers(1, shape[1], rng.integers(30)), shape[1]]):
        until = (stop - 1) * step + slotter.horizon + 2 * POLL
        come = np.flatnonzero((arrivals >= since) & (arrivals < until))
        piece = samples.take(come[np.argsort(arrivals[come])])
        backlog.add(piece, backlog.place(piece))
        ((series, at, (values, _), _),), needed = backlog.close(done, stop)
        backlog.keep(needed)
        found[series, at], done, since = values, stop, until
    assert np.isfinite(expected).mean() > 0.3
    np.testing.assert_allclose(found, expected, rtol=1e-9)
