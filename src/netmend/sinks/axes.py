"""What the report's charts and Matplotlib's share: the times to show, and the range of values."""

import numpy as np

from netmend.models.result import Estimate
from netmend.parsing.durations import SECOND
from netmend.slots.dataset import TimeAxis
from netmend.status import Status

_OFFSET = r":\d\d(?:\.\d+)? ?([+-])(\d\d):?(\d\d)$"


def wall_ticks(time: TimeAxis) -> tuple[np.ndarray, str]:
    """Each slot's tick on the clock that its label shows, and that clock's name if it is UTC."""
    if not time.zoned:
        return time.ticks, ""
    if hasattr(time.labels, "cast"):
        sign, hours, minutes = time.labels.cast(str).str.extract_groups(_OFFSET).struct.unnest()
        offsets = (sign + hours).cast(int) * 60 + (sign + minutes).cast(int)
        if offsets.fill_null(0).abs().max():
            return time.ticks + 60 * SECOND * offsets.fill_null(0).to_numpy(), ""
    return time.ticks, "UTC"


def is_fill(status: np.ndarray) -> np.ndarray:
    return (status == Status.FILLED) | (status == Status.UNSUPPORTED)


def value_range(series: Estimate) -> tuple[float, float]:
    """Suspects and very wide intervals lie beyond it, or they would flatten the rest."""
    fills = is_fill(series.status)
    values = np.append(series.values[fills | (series.status == Status.MEASURED)], 0.0)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    spare = high / 2 - low / 2
    return (
        max(float(np.fmin.reduce(series.lower[fills], initial=low)), low - spare * (low < 0)),
        min(float(np.fmax.reduce(series.upper[fills], initial=high)), high + spare)
        or float(not low),
    )
