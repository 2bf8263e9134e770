"""Known downtime (`exclude`) as a mask of series × slots."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.slots.moments import tick_of

_FORMS = "(start, end), (start, end, {key: label}) or 'START..END,key=label'"


def downtime(dataset: Dataset, windows: Any, reading: Reading, strict: bool = True) -> np.ndarray:
    """Each window runs from its start up to but not including its end; None leaves it open.

    If `strict`, a label that no series has is an error.
    """
    if getattr(getattr(windows, "dtype", None), "kind", None) == "b":
        return _from_mask(dataset, np.asarray(windows))
    one = (
        isinstance(windows, str)
        or not isinstance(windows, Iterable)
        or (isinstance(windows, tuple) and not any(map(_is_window, windows)))
    )
    mask = np.zeros((len(dataset.keys), len(dataset.time.labels)), bool)
    ticks = dataset.time.ticks
    for window in [windows] if one else windows:
        start, end, labels = _parts(window)
        low = -np.inf if start in (None, "") else tick_of(start, dataset, reading, "excluded time")
        high = np.inf if end in (None, "") else tick_of(end, dataset, reading, "excluded time")
        if low >= high:
            raise NetmendError(f"the excluded window {window!r} must end after it starts")
        mask[np.ix_(_matching(dataset, labels, strict), (ticks >= low) & (ticks < high))] = True
    return mask


def _from_mask(dataset: Dataset, mask: np.ndarray) -> np.ndarray:
    try:
        whole = np.broadcast_to(mask, dataset.shape)
    except ValueError as error:
        raise NetmendError(
            f"an exclude mask of shape {mask.shape} does not fit data of shape {dataset.shape}"
        ) from error
    return whole[tuple(dataset.keys.T)].reshape(len(dataset.keys), -1)


def _is_window(item: Any) -> bool:
    return isinstance(item, tuple | list) or (isinstance(item, str) and ".." in item)


def _parts(window: Any) -> tuple[Any, Any, Mapping[str, Any]]:
    if isinstance(window, str) and ".." in window:
        times, *pairs = window.split(",")
        start, _, end = times.partition("..")
        return start.strip(), end.strip(), dict(pair.partition("=")[::2] for pair in pairs)
    if isinstance(window, tuple | list) and len(window) in (2, 3):
        return window[0], window[1], window[2] if len(window) == 3 else {}
    raise NetmendError(f"an excluded window must be {_FORMS}, not {window!r}")


def _matching(dataset: Dataset, labels: Mapping[str, Any], strict: bool) -> np.ndarray:
    chosen = np.ones(len(dataset.keys), bool)
    names = [mode.name for mode in dataset.modes]
    for name, label in labels.items():
        if name not in names:
            raise NetmendError(f"cannot exclude by {name!r}: the keys are {listed(names)}")
        mode = names.index(name)
        known = np.array([str(x) == str(label) for x in dataset.modes[mode].labels])
        if strict and not known.any():
            raise NetmendError(f"cannot exclude {label!r}: no {name} has that label")
        chosen &= known[dataset.keys[:, mode]]
    return chosen
