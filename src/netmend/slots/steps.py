"""The polling interval, found from timestamps that may jitter and have gaps."""

import numpy as np

from netmend.parsing.durations import DAY, SECOND

BILLING_STEP = 300 * SECOND
_SAMPLED_ROWS = 200_000
_STRETCH = 12  # waits in a row, which show an interval if they are alike
_ROUND_STEPS = np.array(
    [n * 10**power for n in (1, 2, 5) for power in range(2, 6)]
    + [n * unit * SECOND for n in (1, 2, 3, 4, 5, 10, 15, 20, 30) for unit in (1, 60)]
    + [n * 3600 * SECOND for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, 7 * DAY]
)


def find_step(ticks: np.ndarray, codes: np.ndarray, series: np.ndarray) -> int | None:
    """The step that row r's time `ticks[codes[r]]` keeps to; None if the times are irregular."""
    distinct = np.unique(ticks)
    if len(distinct) == 1:
        return SECOND
    waits = _waits(ticks, codes, series)
    if not len(waits):
        waits = np.diff(distinct)
    # Pollers that are staggered share no grid, so the waits are taken within each series.
    exact = int(np.gcd.reduce(waits))
    if np.mean(waits == exact) >= 0.01:
        return exact
    for guess in np.quantile(waits, [0.5, 0.25, 0.1, 0.03, 0.01], method="lower"):
        step = np.median(waits[np.abs(waits / guess - 1) < 0.4])
        multiples = np.rint(waits / step)
        short = (multiples >= 1) & (multiples <= 3)
        step = _rounded(waits[short].sum() / multiples[short].sum(), waits[multiples == 1])
        multiples = np.maximum(np.rint(waits / step), 1)
        if np.mean(np.abs(waits / step - multiples) <= 0.3) >= 0.9:
            return step
    return exact if 100 * exact >= np.median(waits) and exact > SECOND else None


def find_counter_step(
    ticks: np.ndarray, codes: np.ndarray, series: np.ndarray, found: int | None
) -> tuple[int | None, int | None]:
    """A slot's length, and the slowest lasting interval, where a poller's interval has changed.

    A counter can be read off at any time, so slots lengthen to the slower polls, up to the five
    minutes that billing takes. `found` is from `find_step`.
    """
    waits = _waits(ticks, codes, series)
    stretches = waits[: len(waits) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    means = stretches.mean(axis=1)
    nearest = _nearest_round(means)
    steady = (np.ptp(stretches, axis=1) < means) & (np.abs(means / nearest - 1) < 0.05)
    shares = {int(n): means[steady & (nearest == n)].sum() for n in np.unique(nearest[steady])}
    if not (lasting := [n for n, share in shares.items() if share >= 0.1 * means.sum()]):
        # However irregular its polls, a counter can be read off at a round interval near theirs.
        usual = waits[waits < 3 * np.median(waits)] if len(waits) else waits
        found = found or (int(_nearest_round(usual.mean())) if len(usual) >= _STRETCH else None)
        return found, found
    finest, slowest = found or min(lasting), max(lasting)
    if slowest < 1.5 * finest:
        return finest, finest
    return max(finest, min(slowest, BILLING_STEP)), slowest


def is_round(step: int) -> bool:
    return step in _ROUND_STEPS


def _waits(ticks: np.ndarray, codes: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The times between one series' rows, for a sample of the series."""
    stride = len(codes) // _SAMPLED_ROWS + 1
    count = int(series.max()) + 1
    rows = np.flatnonzero((np.arange(count) % stride == 0)[series])
    owner, times = series[rows], ticks[codes[rows]]
    order = np.lexsort((times, owner))
    waits = np.diff(times[order])
    return waits[(np.diff(owner[order]) == 0) & (waits > 0)]


def _nearest_round(steps: np.ndarray | float) -> np.ndarray:
    return _ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / np.asarray(steps)[..., None])).argmin(axis=-1)]


def _rounded(step: float, waits: np.ndarray) -> int:
    """The round interval that a poller was set to, if the estimate is close to one."""
    nearest = _nearest_round(step)
    doubt = 3 * waits.std() / np.sqrt(len(waits))
    return int(nearest if abs(nearest - step) <= 0.02 * step + doubt else max(round(step), 1))
