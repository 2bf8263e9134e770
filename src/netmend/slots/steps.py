"""The polling interval, found from timestamps that may jitter and have gaps."""

import numpy as np

from netmend.parsing.durations import DAY, SECOND

_SAMPLED_ROWS = 200_000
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


def _waits(ticks: np.ndarray, codes: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The times between one series' rows, for a sample of the series."""
    stride = len(codes) // _SAMPLED_ROWS + 1
    count = int(series.max()) + 1
    rows = np.flatnonzero((np.arange(count) % stride == 0)[series])
    owner, times = series[rows], ticks[codes[rows]]
    order = np.lexsort((times, owner))
    waits = np.diff(times[order])
    return waits[(np.diff(owner[order]) == 0) & (waits > 0)]


def _rounded(step: float, waits: np.ndarray) -> int:
    """The round interval that a poller was set to, if the estimate is close to one."""
    nearest = _ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / step)).argmin()]
    doubt = 3 * waits.std() / np.sqrt(len(waits))
    return int(nearest if abs(nearest - step) <= 0.02 * step + doubt else max(round(step), 1))
