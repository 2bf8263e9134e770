"""Limits that fills and their bounds keep to. Measurements stay as they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.slots.dataset import Dataset, Measure
from netmend.status import Status


def as_limit(limit: Any, name: str, dataset: Dataset) -> np.ndarray:
    """A number, or an array that broadcasts to the data or to its series, as series × slots."""
    shape = dataset.shape if dataset.modes else (1, *dataset.shape)
    try:
        array = np.asarray(limit, float)
        if array.shape == shape[:-1] and (array.ndim > 1 or len(array) != shape[-1]):
            array = array[..., None]
        width = array.shape[-1] if array.ndim else 1
        np.broadcast_to(array, shape)
    except (TypeError, ValueError) as error:
        raise NetmendError(
            f"--{name} must be a number, a column's name, or an array that fits shape {shape}"
        ) from error
    if array.ndim < 2:
        return array.reshape(1, width)
    return np.broadcast_to(array, (*shape[:-1], width))[tuple(dataset.coords.T)]


def limited(measure: Measure, minimum: np.ndarray | None, maximum: np.ndarray | None) -> Measure:
    """The measure with these limits too."""
    low, high = (
        _either(np.fmax, measure.minimum, minimum),
        _either(np.fmin, measure.maximum, maximum),
    )
    if low is not None and high is not None and (low > high).any():
        raise NetmendError("--minimum must not lie above --maximum")
    return replace(measure, minimum=low, maximum=high)


def bind(estimate: Estimate, measure: Measure) -> Estimate:
    """Hold the fills and their bounds within the measure's limits."""
    parts, fills = (
        estimate[:3],
        (estimate.status == Status.FILLED) | (estimate.status == Status.UNSUPPORTED),
    )
    for limit, nearest in ((measure.minimum, np.fmax), (measure.maximum, np.fmin)):
        if limit is not None:
            parts = tuple(
                nearest(x, limit, out=np.array(x), where=fills, casting="unsafe") for x in parts
            )
    return Estimate(*parts, estimate.status)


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
