"""Limits that fills and their bounds keep to. Measurements stay as they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.ranges import COLUMN_BANDS
from netmend.models.result import Estimate
from netmend.slots.dataset import Measure
from netmend.status import Status


def limited(measure: Measure, minimum: np.ndarray | None, maximum: np.ndarray | None) -> Measure:
    """The measure with these limits too."""
    low, high = (
        _either(np.fmax, measure.minimum, minimum),
        _either(np.fmin, measure.maximum, maximum),
    )
    if low is not None and high is not None and (low > high).any():
        raise NetmendError("--minimum must not lie above --maximum")
    return replace(measure, minimum=low, maximum=high)


def with_ceilings(measure: Measure) -> Measure:
    """Where no maximum is given, keep to the ceiling that the measurements show."""
    if measure.shown is None or np.isnan(ceilings := measure.shown.ceilings[:, None]).all():
        return measure
    if measure.minimum is not None:
        ceilings = np.where(measure.minimum >= ceilings, np.nan, ceilings)
    if measure.maximum is not None:
        ceilings = np.where(np.isnan(measure.maximum), ceilings, measure.maximum)
    return replace(measure, maximum=ceilings)


def is_censored(measure: Measure) -> bool:
    """Whether the gaps mostly lie beyond all measurements, which trials then say nothing of."""
    if measure.shown is None:
        return False
    timeouts = _timeouts(measure)
    return measure.shown.cutoff is not None or (
        timeouts is not None and bool(np.mean(timeouts == timeouts) > 0.5)
    )


def censored(name: str, measure: Measure) -> str:
    cutoff = measure.shown and measure.shown.cutoff
    if cutoff is None or measure.minimum is not None:
        return f"{name}: the gaps lie above every measurement, so their error cannot be measured"
    return (
        f"{name}: measurements stop at {cutoff:.4g} and gaps gather there, as when probes time "
        "out, so the fills' error cannot be measured; if every gap is a timeout, pass --minimum"
    )


def bind(estimate: Estimate, measure: Measure) -> Estimate:
    """Hold the fills and their bounds within the measure's limits."""
    cutoff = None if measure.shown is None else measure.shown.cutoff
    if measure.minimum is None and measure.maximum is None and cutoff is None:
        return estimate
    values, lower, upper, status = (np.array(part) for part in estimate)
    fills = (status == Status.FILLED) | (status == Status.UNSUPPORTED)
    edge = None
    if measure.minimum is not None:
        edge = _timeouts(measure)
        edge = np.where(upper < measure.minimum, measure.minimum, np.nan) if edge is None else edge
    elif measure.shown is not None and cutoff is not None:
        low = np.nanmin(measure.shown.ends)
        edge = np.where(cutoff - upper < COLUMN_BANDS[2] * (cutoff - low), cutoff, np.nan)
        status[fills & (edge == edge)] = Status.UNSUPPORTED
    if edge is not None:
        # Past a timeout, values are taken to fall off exponentially.
        excess = np.abs(edge) / 4 if measure.shown is None else measure.shown.excess
        for part, times in ((values, 1), (upper, 4)):
            np.fmax(part, edge + times * excess, out=part, where=fills, casting="unsafe")
    for limit, nearest in ((measure.minimum, np.fmax), (measure.maximum, np.fmin)):
        for part in (values, lower, upper) if limit is not None else ():
            nearest(part, _representable(limit, part.dtype, nearest), out=part, where=fills)
    return Estimate(values, lower, upper, status)


def _timeouts(measure: Measure) -> np.ndarray | None:
    """The minimum, where that lies above all of a series' measurements; NaN elsewhere."""
    if measure.minimum is None or measure.shown is None:
        return None
    low, high = measure.shown.ends[:, :, None]
    return np.where((measure.minimum >= high) & (measure.minimum > low), measure.minimum, np.nan)


def _representable(limit: Any, dtype: np.dtype, nearest: np.ufunc) -> np.ndarray:
    """Rounded inwards, so that float32 fills keep to a limit given in float64."""
    own, inwards = limit.astype(dtype), np.inf if nearest is np.fmax else -np.inf
    return np.where(nearest(own, limit) == own, own, np.nextafter(own, dtype.type(inwards)))


def at_cells(
    limit: np.ndarray | None, cells: np.ndarray, shape: tuple[int, ...], otherwise: float
) -> np.ndarray:
    """A limit at flat indices into series × slots."""
    if limit is None:
        return np.full(len(cells), otherwise, float)
    own = np.broadcast_to(limit, shape)[np.divmod(cells, shape[1])]
    return np.where(np.isnan(own), otherwise, own)


def _either(nearest: np.ufunc, first: np.ndarray | None, second: np.ndarray | None) -> Any:
    return first if second is None else second if first is None else nearest(first, second)
