"""Live samples as slots. A slot needs only the samples around it, so a restart changes nothing."""

import numpy as np

from netmend.parsing.numbers import Numbers
from netmend.slots.counters import rises_between
from netmend.sources.prometheus.samples import Samples

# Samples at most this many intervals apart have nothing lost between them.
NEIGHBOURS = 1.5


def lookback(step: int) -> int:
    """How far before a slot's end its samples begin: its own, and the neighbour before them."""
    return int((1 + NEIGHBOURS) * step)


def to_slots(
    samples: Samples, first: int, count: int, step: int, interval: int, counter: bool
) -> np.ndarray:
    """Shape (slots, series), with NaN for missing. Slot n ends at the tick `first + n * step`.

    A gauge gives its mean in the slot, and a counter its increase over the length of one.
    `interval` is that of the scrapes.
    """
    slots = -((first - samples.ticks) // step)
    waits = np.diff(samples.ticks, prepend=samples.ticks[:1])
    follows = (np.diff(samples.series, prepend=-1) == 0) & (waits <= NEIGHBOURS * step)
    if counter:
        amounts, weights = np.where(follows, _rises(samples, follows), np.nan), waits / step
    else:
        amounts, weights = samples.values, np.ones(len(waits))
    # Jitter can put one scrape just before a slot and the next just after it. That is no gap.
    skips = np.diff(slots, prepend=slots[:1]) == 2
    bridges = np.flatnonzero(follows & skips & (waits <= NEIGHBOURS * interval))
    rows = np.append(np.arange(len(slots)), bridges)
    slots = np.append(slots, slots[bridges] - 1)
    usable = (slots >= 0) & (slots < count) & ~np.isnan(amounts[rows])
    rows, series = rows[usable], len(samples.labels)
    cells = slots[usable] * series + samples.series[rows]
    totals, shares = (np.bincount(cells, x[rows], count * series) for x in (amounts, weights))
    means = np.divide(totals, shares, out=np.full(len(totals), np.nan), where=shares > 0)
    return means.reshape(count, series)


def _rises(samples: Samples, follows: np.ndarray) -> np.ndarray:
    """Each sample's gain on the one before. Only a series that fell needs a closer look."""
    rises, edges = np.diff(samples.values, prepend=samples.values[:1]), samples.edges()
    for series in np.unique(samples.series[follows & (rises < 0)]):
        own = slice(edges[series], edges[series + 1])
        rises[own][1:] = rises_between(Numbers(samples.values[own]), np.diff(samples.ticks[own]))
    return rises
