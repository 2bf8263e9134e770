"""A counter read off at the slots' own times. Slot t holds its increase since slot t − 1."""

import logging
from functools import cache

import numpy as np

from netmend.compute.jit import kernel
from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND, show_duration
from netmend.parsing.numbers import Numbers
from netmend.slots.counters.readings import FAILED, TOP, WRAPS, WRAPS_OR_RESET, Readings, follow
from netmend.slots.dataset import Spans
from netmend.slots.gauges import without_copies
from netmend.slots.grid import Grid
from netmend.slots.samples import Samples, Slotted

CLOSE = 1.5  # Readings up to this many of a grid's `reach` apart have no poll lost between them.
# The rate beside a reading leans this far to that on the reading's other side. Plain interpolation,
# with no lean, blurs peaks and bills too little; this lean keeps the variance at any phase.
LEAN = 0.45


def increases(samples: Samples, name: str, grid: Grid, live: bool) -> tuple[Slotted, np.ndarray]:
    """Also gives the samples that were sound readings, in order of series and time."""
    floats, exact = samples.columns[name]
    if (negative := floats < 0).any() and not live:
        raise NetmendError(
            f"{samples.locate(int(negative.argmax()))}: a counter cannot be negative; "
            "leave the cell empty, or name the counter columns with --counters"
        )
    rows = without_copies(samples, name, samples.in_order(np.flatnonzero(floats >= 0)), live)
    counts, unknown = floats[rows].astype(float), np.full(len(rows), np.nan)
    residuals = np.zeros(len(rows))
    if exact is not None:
        # Eleven bits fewer fit a float exactly.
        low = exact[rows] % 2048
        residuals = (low - (counts - (exact[rows] - low).astype(float))) * (counts >= 2**53)
    polls = Readings(
        samples.series[rows].astype(np.int32),
        samples.ticks[rows] - grid.origin,
        counts,
        residuals,
        samples.known["uptime"][rows] if "uptime" in samples.known else unknown,
        samples.known["speed"][rows] / (8 * SECOND) if "speed" in samples.known else unknown,
    )
    rises, kinds = follow(polls, CLOSE * grid.reach, not live)
    if not (sound := kinds != FAILED).all():
        polls = Readings(*(part[sound] for part in polls))
        rises, kinds, rows = rises[sound], kinds[sound], rows[sound]
    if (fast := _too_fast(polls, rises, grid)).any():
        every = show_duration(min(grid.poll, grid.reach))
        fault = (
            f"{name!r} is a 32-bit counter that wraps too fast for polls every {every}, so its "
            "traffic cannot be told; export the 64-bit counter (ifHCInOctets), or poll more often"
        )
        if not live:
            raise NetmendError(f"{samples.locate(rows[fast.argmax()])}: {fault}")
        # One busy port must not stop a stream of many.
        _warn_once(fault)
        rises[fast] = np.nan
    return _between_edges(polls, rises, kinds, grid), rows


def off_grid(samples: Samples, grid: Grid, count: int, gauges: np.ndarray | None) -> np.ndarray:
    """For each of `count` series, the mean time from a slot's to the nearest reading, in slots."""
    every = min(grid.poll, grid.step)
    away = np.abs((samples.ticks - grid.origin + every // 2) % every - every // 2) / grid.step
    polls = np.maximum(np.bincount(samples.series, minlength=count), 1)
    means = np.bincount(samples.series, away, count) / polls
    return means if gauges is None else means * ~gauges


@cache
def _warn_once(fault: str) -> None:
    logging.getLogger("netmend").warning("Warning: in some series, %s.", fault)


def _too_fast(polls: Readings, rises: np.ndarray, grid: Grid) -> np.ndarray:
    """The readings of 32-bit counters that often come near a whole turn in one poll."""
    waits = np.diff(polls.ticks, prepend=polls.ticks[:1])
    # A late poll is no sign of it, and nor is the slower pace of other series' polls.
    usual = np.minimum(waits, min(grid.poll, grid.reach))
    near = (waits <= CLOSE * grid.reach) & (rises * usual > 0.9 * TOP * waits)
    near &= (polls.counts < TOP) & ~(polls.speeds * usual < TOP)
    if not near.any():
        return near
    often = np.bincount(polls.series, near) >= np.maximum(0.005 * np.bincount(polls.series), 3)
    return (often & (np.bincount(polls.series, polls.counts >= TOP) == 0))[polls.series]


def _between_edges(polls: Readings, rises: np.ndarray, kinds: np.ndarray, grid: Grid) -> Slotted:
    waits = np.full(len(rises) + 1, np.inf)
    waits[1:-1] = np.where(np.diff(polls.series), np.inf, np.diff(polls.ticks))
    slots, nearest, totals, doubts = _read_off(
        polls.ticks, waits, rises, kinds, grid.step, grid.reach
    )
    series, known = polls.series[nearest], ~np.isnan(totals)
    first = np.append(0, slots[:-1] + 1)[: len(slots)]
    whole = known & (first == slots) & (doubts < WRAPS)
    restart = np.where(doubts == WRAPS_OR_RESET, polls.counts[nearest], np.nan)
    spans = Spans(series, first, slots + 1, totals, doubts >= WRAPS, restart).pick(known & ~whole)
    return Slotted(series[whole], slots[whole], Numbers(totals[whole]), spans)


@kernel
def _read_off(
    ticks: np.ndarray,
    waits: np.ndarray,
    rises: np.ndarray,
    kinds: np.ndarray,
    step: int,
    reach: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The slots at whose time the counter is known, and the reading nearest to each.

    Also its gain since the series' last such slot, and the most doubtful kind of reading between.
    `waits[n]` is the time from the reading before n, and infinite past a series' ends.
    """
    room = 2 * len(rises)
    slots, nearest = np.empty(room, np.int64), np.empty(room, np.int64)
    totals, doubts = np.empty(room), np.empty(room, np.uint8)
    found, gained, doubt = 0, np.nan, 0
    for at in range(len(rises)):
        gained, doubt = gained + rises[at], max(doubt, kinds[at])
        for slot in range(ticks[at] // step, ticks[at] // step + 2):
            offset = slot * step - ticks[at]
            # The intervals on the slot's side of the reading and on the other, by their ends.
            inner, outer = (at + 1, at) if offset > 0 else (at, at + 1)
            wait, beyond = waits[inner], waits[outer]
            if 2 * abs(offset) > wait or (2 * abs(offset) == wait and offset < 0):
                continue
            rate = rises[inner] / wait if wait < np.inf else np.nan
            other = rises[outer] / beyond if beyond < np.inf else np.nan
            # A stream closes a slot before later readings have come.
            seen = other == other and beyond <= CLOSE * reach + min(offset, 0)
            if offset == 0:
                shift = 0.0
            elif wait <= CLOSE * reach and rate == rate:
                slope = min(rate + LEAN * (other - rate), 2 * rate) if seen else rate
                shift = offset * slope
            elif 2 * abs(offset) >= reach:
                continue
            elif (
                offset < 0 and max(CLOSE * reach, step - offset) < wait < step - offset + reach / 2
            ):
                continue  # The slot would lie wholly inside a gap.
            else:
                pace = other if seen or rate != rate else rate
                # A gap cannot give more than it holds.
                held = np.nan if rate != rate else rises[inner] if offset > 0 else gained
                shift = np.sign(offset) * np.fmin(abs(offset) * pace, held) if pace == pace else 0.0
            slots[found], nearest[found], doubts[found] = slot, at, doubt
            # Only a counter that stood still is sure to have made no turn.
            least = 1e-6 * (doubt >= WRAPS and rises[at] > 0)
            totals[found] = max(gained + shift, least) if gained == gained else np.nan
            found, gained, doubt = found + 1, -shift, 0
    return slots[:found], nearest[:found], totals[:found], doubts[:found]
