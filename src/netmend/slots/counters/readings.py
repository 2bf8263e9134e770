"""What a counter gained from each reading to the next, through failed polls, wraps and resets."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel

TOP = 2.0**32
RECENT = 5  # intervals, whose rates say what to expect of the next
IDLE_POLLS = 12  # A longer run of zeros may be a port that was reset and then stayed idle.
SURE, FAILED, WRAPS, WRAPS_OR_RESET = range(4)


class Readings(NamedTuple):
    """In order of series and time. A count is `counts + residuals`, exact past 2^53.

    `uptimes`, and `speeds` in counts a tick, are NaN where unknown.
    """

    series: np.ndarray
    ticks: np.ndarray
    counts: np.ndarray
    residuals: np.ndarray
    uptimes: np.ndarray
    speeds: np.ndarray


@kernel
def follow(polls: Readings, close: float, hindsight: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's rise since the last sound one, NaN if unknown, and what kind it is.

    Readings over `close` ticks apart have a gap between them. Without `hindsight`, what is made
    of a reading depends only on the few around it, so a stream need keep no more.
    """
    rises, kinds = np.full(len(polls.series), np.nan), np.zeros(len(polls.series), np.uint8)
    start = 0
    while start < len(rises):
        stop, narrow, fell = start, True, False
        while stop < len(rises) and polls.series[stop] == polls.series[start]:
            narrow = narrow and (polls.counts[stop] < TOP or _is_sentinel(polls, stop))
            fell = fell or (stop > start and 0 < polls.counts[stop] < polls.counts[stop - 1])
            stop += 1
        rates, known, pace, last, at = np.full(RECENT, np.nan), 0, np.nan, -1, start
        while at < stop:
            sound = _next_sound(polls, last, at, stop, rates, narrow, hindsight)
            if sound > at:
                kinds[at:sound], at = FAILED, sound
                continue
            if last >= 0:
                wait = polls.ticks[at] - polls.ticks[last]
                rebooted, running = _by_uptime(polls, last, at, pace)
                if running and polls.uptimes[at] > polls.uptimes[last]:
                    pace = (polls.uptimes[at] - polls.uptimes[last]) / wait
                if not rebooted:
                    rises[at] = _rise(polls, last, at, stop, rates, narrow, running, wait > close)
                if wait > close and narrow and not _extremes(rates)[1] * wait < TOP / 100:
                    kinds[at] = WRAPS_OR_RESET if fell and not running else WRAPS
                # A turn that was itself inferred from these rates would keep itself going.
                elif rises[at] < (TOP if narrow else np.inf):
                    rates[known % RECENT], known = rises[at] / wait, known + 1
            last, at = at, at + 1
        start = stop
    return rises, kinds


@inlined
def _step(polls: Readings, early: int, late: int) -> float:
    whole = polls.counts[late] - polls.counts[early]
    # A branch keeps the compiler from reordering the sum, which would lose the residuals.
    rest = polls.residuals[late] - polls.residuals[early]
    return whole + rest if rest else whole


@inlined
def _is_sentinel(polls: Readings, at: int) -> bool:
    """What pollers write for -1."""
    count = polls.counts[at]
    return count == TOP - 1 or (count == TOP * TOP and abs(polls.residuals[at]) <= 1)


@inlined
def _extremes(rates: np.ndarray) -> tuple[float, float]:
    low = high = np.nan
    for rate in rates:
        low, high = np.fmin(low, rate), np.fmax(high, rate)
    return low, high


@inlined
def _misfit(polls: Readings, early: int, late: int, rate: float) -> float:
    expected = rate * (polls.ticks[late] - polls.ticks[early])
    return abs(np.log((_step(polls, early, late) + 1) / (expected + 1)))


@inlined
def _next_sound(
    polls: Readings, last: int, at: int, stop: int, rates: np.ndarray, narrow: bool, hindsight: bool
) -> int:
    """`at`, unless it begins a run of equal readings that the counter does not carry on from."""
    count, after = polls.counts[at], at + 1
    if _is_sentinel(polls, at):
        return after
    if last >= 0 and _step(polls, last, at) == 0:
        return at
    while after < stop and _step(polls, at, after) == 0:
        after += 1
    if last < 0:
        step = _step(polls, after, after + 1) if count == 0 and after + 1 < stop else 0.0
        waits = polls.ticks[min(after, stop - 1)] - polls.ticks[after - 1]
        then = polls.ticks[min(after + 1, stop - 1)] - polls.ticks[min(after, stop - 1)]
        return after if step > 0 and polls.counts[after] * then > 100 * step * waits else at
    low, high = _extremes(rates)
    if count == 0:
        if 0 < polls.uptimes[at] < polls.uptimes[last]:
            return at
        usual = high * (polls.ticks[min(after, stop - 1)] - polls.ticks[after - 1])
        slow = not narrow or 64 * usual < TOP
        anew = after == stop or (slow and polls.counts[after] <= min(2 * usual, polls.counts[last]))
        return at if hindsight and after - at > IDLE_POLLS and anew else after
    if after == stop or _step(polls, last, after) < 0:
        return at
    dipped = _step(polls, last, at) < 0
    if not (dipped or _step(polls, at, after) < 0):
        return at
    if high != high:
        return at if narrow else after
    # Either the counter went straight on, or it fell and one step was all its own.
    own = _misfit(polls, at, after, high) if dipped else _misfit(polls, last, at, high)
    return after if _misfit(polls, last, after, (low + high) / 2) + 1 < own else at


@inlined
def _by_uptime(polls: Readings, last: int, at: int, pace: float) -> tuple[bool, bool]:
    """Whether the device rebooted, and whether it did not. `pace` is the uptime gained a tick."""
    before, now = polls.uptimes[last], polls.uptimes[at]
    if not (before >= 0 and now >= 0):
        return False, False
    gain = pace * (polls.ticks[at] - polls.ticks[last])
    if before / 2 < now <= before and not now < 1.1 * gain:
        return False, False  # No clock does this; the column may be a percentage.
    younger = now < before or (now < 1.1 * gain and now < 0.9 * (before + gain))
    # SNMP's uptime is itself a 32-bit counter.
    rebooted = younger and not before + 1.1 * gain >= TOP > before
    return rebooted, not rebooted


@inlined
def _rise(
    polls: Readings,
    last: int,
    at: int,
    stop: int,
    rates: np.ndarray,
    narrow: bool,
    running: bool,
    gap: bool,
) -> float:
    """A fall is a wrap if going round the top takes a rate like those around it."""
    wait, rise, count = (
        polls.ticks[at] - polls.ticks[last],
        _step(polls, last, at),
        polls.counts[at],
    )
    low, high = _extremes(rates)
    usual = (low + high) / 2 * wait
    # A speed that the port has been seen to pass says nothing.
    most = 1.1 * polls.speeds[at] * wait if not high > 1.1 * polls.speeds[at] else np.nan
    if at + 1 < stop and not _is_sentinel(polls, at + 1) and polls.counts[at + 1] > 0:
        step = _step(polls, at, at + 1)
        step += TOP if narrow and step < 0 and (high != high and rise < 0) else 0.0
        if step >= 0:
            following = step / (polls.ticks[at + 1] - polls.ticks[at])
            low, high = np.fmin(low, following), np.fmax(high, following)
    if rise < 0:
        # This order loses no digit.
        below = (TOP if narrow else TOP * TOP) - polls.counts[last]
        rise = np.floor(below) + (count + (below - np.floor(below)))
        rise += polls.residuals[at] - polls.residuals[last]
        # The more the rate has varied, the less a burst surprises.
        believable = high * wait * (64 if running or gap else min(2 * high / low, 8))
        # A reset leaves a small count, so a large one took a burst either way.
        burst = narrow and not count <= believable and rise <= min(8 * count, TOP / 2)
        if not (rise <= believable or burst) or rise > most:
            return np.nan
    if narrow and usual > (TOP / 2 if gap else 0.85 * TOP):
        more = TOP * np.floor(max(usual - rise, 0) / TOP + (0.5 if gap else 0.25))
        return rise if rise + more > most else rise + more
    return np.nan if rise > most and rise > 8 * usual else rise
