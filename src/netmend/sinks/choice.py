"""The series that a user asks to see, in a report or a plot."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset, Mended
from netmend.status import Status

CELLS_AT_ONCE = 1_000_000  # A result kept from blocks is read from disk, a part at a time.


def chosen_rows(dataset: Dataset, series: Any) -> np.ndarray:
    """The rows of a name ("a → b"), a tuple of labels, `{key: label}`, "key=label", or a list.

    Labels match whole, so that one customer's name never brings in another's.
    """
    is_labels = isinstance(series, tuple) and len(series) == len(dataset.modes)
    one = is_labels or isinstance(series, str | Mapping) or not isinstance(series, Iterable)
    names = np.array(dataset.series_names(), object)
    rows: list[int] = []
    for wanted in [series] if one else series:
        if not (found := _matching(dataset, names, wanted)).any():
            raise NetmendError(
                f"no series matches {wanted!r}; give a name such as {names[0]!r}, or KEY=LABEL "
                f"with one of the keys {listed([mode.name for mode in dataset.modes])}"
            )
        rows += np.flatnonzero(found).tolist()
    if not rows:
        raise NetmendError("the list of series to show is empty")
    return np.array(list(dict.fromkeys(rows)))


def largest_first(mended: Mended, rows: np.ndarray) -> np.ndarray:
    """`rows` by the size of their values in the first value column, without the suspects."""
    estimate = next(iter(mended.estimates.values()))
    sizes = []
    for part in in_parts(rows, estimate.status.shape[1]):
        trusted = estimate.status[part] != Status.SUSPECT
        sizes.append(np.nansum(np.abs(estimate.values[part]), 1, float, where=trusted))
    return rows[np.argsort(-np.concatenate(sizes), kind="stable")]


def in_parts(rows: np.ndarray, slots: int) -> Iterator[np.ndarray]:
    height = max(CELLS_AT_ONCE // slots, 1)
    return (rows[top : top + height] for top in range(0, len(rows), height))


def _matching(dataset: Dataset, names: np.ndarray, wanted: Any) -> np.ndarray:
    keys = [mode.name for mode in dataset.modes]
    if isinstance(wanted, tuple):
        fits = len(wanted) == len(keys)
        return _labelled(dataset, zip(keys, wanted, strict=True)) if fits else np.array(False)
    if isinstance(wanted, Mapping):
        return _labelled(dataset, wanted.items()) if wanted else np.array(False)
    text = str(wanted)
    for name in (text, re.sub(r"\s*->\s*", " → ", text)):
        if (named := names == name).any():
            return named
    if text.partition("=")[0] in keys:
        # A comma starts a new pair only before a key, since labels may hold commas.
        pairs = re.split(rf",\s*(?=(?:{'|'.join(map(re.escape, keys))})=)", text)
        return _labelled(dataset, (pair.partition("=")[::2] for pair in pairs))
    holders = [key for key in keys if _labelled(dataset, [(key, text)]).any()]
    if len(holders) > 1:
        raise NetmendError(
            f"{text!r} is a label of {listed(holders)}; say which, as in '{holders[0]}={text}'"
        )
    return _labelled(dataset, [(holders[0], text)]) if holders else np.array(False)


def _labelled(dataset: Dataset, pairs: Iterable[tuple[str, Any]]) -> np.ndarray:
    """The series that have each key's label, or one of its list of labels."""
    keys, found = [mode.name for mode in dataset.modes], np.ones(len(dataset.keys), bool)
    for key, labels in pairs:
        if key not in keys:
            raise NetmendError(f"cannot choose series by {key!r}: the keys are {listed(keys)}")
        allowed = set(map(str, labels if isinstance(labels, list | tuple | set) else [labels]))
        own = np.array([str(label) in allowed for label in dataset.modes[keys.index(key)].labels])
        found &= own[dataset.keys[:, keys.index(key)]]
    return found
