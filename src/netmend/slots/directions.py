"""What `max_of` names: the directions of a port, of which a bill takes the larger in each slot."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset, Mode

Sides = list[tuple[str, np.ndarray]]
_WORD_EDGE = r"(?:(?<![^\W_])|(?![^\W_])|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))"


def pair_directions(dataset: Dataset, names: Sequence[str]) -> tuple[Dataset, Sides]:
    """The labels of the bill's rows; and for each name, its value column and each series' row.

    The names are those of value columns, or the labels of a key, as a wide table's columns are.
    They may be just the part that tells them apart: "in" for `ifHCInOctets` or `eth0_in`.
    """
    if len({name.casefold() for name in names}) < max(len(names), 2):
        raise NetmendError("--max-of takes two or more different names, such as in,out")
    columns = list(dataset.measures)
    sides, _ = _matched(columns, names)
    if sorted(sides[sides >= 0]) == list(range(len(names))):
        chosen = [columns[at] for at in np.flatnonzero(sides >= 0)]
        return dataset, [(column, np.arange(len(dataset.keys))) for column in chosen]
    for at, mode in enumerate(dataset.modes if len(columns) == 1 else ()):
        sides, rests = _matched([str(label) for label in mode.labels], names)
        if set(sides) >= set(range(len(names))):
            return _by_key(dataset, at, names, sides, rests)
    choices = columns if len(columns) > 1 else dataset.series_names()
    raise NetmendError(
        f"--max-of names {listed(list(names))}, which must each be one of {listed(choices)}"
    )


def _matched(labels: list[str], names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Which name each label has, or -1; and the label without it. Whole labels go first."""
    whole = {name.casefold(): side for side, name in enumerate(names)}
    if whole.keys() <= {label.casefold() for label in labels}:
        return np.array([whole.get(label.casefold(), -1) for label in labels]), [""] * len(labels)
    words = "|".join(f"((?i:{re.escape(name)}))" for name in names)
    pattern = re.compile(f"{_WORD_EDGE}(?:{words}){_WORD_EDGE}")
    sides, rests = np.full(len(labels), -1), list(labels)
    for at, label in enumerate(labels):
        if found := [*pattern.finditer(label)]:
            before, after = label[: found[-1].start()], label[found[-1].end() :]
            sides[at] = (found[-1].lastindex or 0) - 1
            rests[at] = (before + re.sub(r"^[\W_]", "", after)).strip("_-.: ")
    return sides, rests


def _by_key(
    dataset: Dataset, at: int, names: Sequence[str], sides: np.ndarray, rests: list[str]
) -> tuple[Dataset, Sides]:
    """Series whose labels differ only in the names share a row, and others keep their own."""
    (column,), keys, modes = dataset.measures, dataset.keys.copy(), list(dataset.modes)
    labels, codes = np.unique(rests, return_inverse=True)
    side, keys[:, at] = sides[keys[:, at]], codes[keys[:, at]]
    if len(labels) > 1 or labels[0]:
        modes[at], side = Mode(modes[at].name, labels), np.maximum(side, 0)
    else:
        keys = np.delete(keys, at, axis=1)
        del modes[at]
    rows = np.full(len(keys), -1)
    keys, rows[side >= 0] = np.unique(keys[side >= 0], axis=0, return_inverse=True)
    if len({*zip(rows, side, strict=True)} - {(-1, -1)}) < np.count_nonzero(side >= 0):
        raise NetmendError(f"--max-of cannot pair {listed(dataset.series_names())}; rename them")
    paired = replace(dataset, keys=keys, modes=tuple(modes))
    return paired, [(column, np.where(side == own, rows, -1)) for own in range(len(names))]
