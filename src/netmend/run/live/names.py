"""How series are named: a label, a tuple of labels, or text like "a->b". Labels match by text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from netmend.compute.distinct import distinct_rows
from netmend.errors import NetmendError

_ARROW = re.compile(r"\s*(?:->|→)\s*")


@dataclass(frozen=True)
class Coded:
    """Many names, with no Python object each: `labels[mode][codes[mode][row]]`.

    The labels are tidy: each is its own `text_of`, or a whole number.
    """

    labels: list[np.ndarray]
    codes: list[np.ndarray]

    @classmethod
    def of(cls, columns: Iterable[tuple[list[Any], np.ndarray]]) -> "Coded":
        """From each mode's distinct labels and codes. Labels that match become one, tidied."""
        labels, codes = [], []
        for distinct, own in columns:
            tidy = list(map(_tidy, distinct))
            labels.append(np.fromiter(dict.fromkeys(tidy), object))
            codes.append(numbered(tidy)[own])
        return cls(labels, codes)

    def __len__(self) -> int:
        return len(self.codes[0])


Names = Sequence[Any] | Coded


def listed_names(names: Names) -> list[Any]:
    if not isinstance(names, Coded):
        return list(names)
    pairs = zip(names.labels, names.codes, strict=True)
    columns = [labels[codes].tolist() for labels, codes in pairs]
    return list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]


def picked(names: Names, rows: np.ndarray) -> Names:
    """Coded names keep only the labels that these rows have, in the order that they come."""
    if not isinstance(names, Coded):
        return [names[row] for row in rows.tolist()]
    labels, codes = [], []
    for own, column in zip(names.labels, names.codes, strict=True):
        column, first = column[rows], np.full(len(own), len(rows))
        np.minimum.at(first, column, np.arange(len(rows)))
        order = np.argsort(first, kind="stable")
        labels.append(own[order[: np.count_nonzero(first < len(rows))]])
        codes.append(np.argsort(order)[column])
    return Coded(labels, codes)


def numbered(names: Names) -> np.ndarray:
    """A number for each name, from 0 up, shared by equal ones."""
    if isinstance(names, Coded):
        return distinct_rows(names.codes, map(len, names.labels), len(names))[1]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.fromiter(map(numbers.get, names), np.intp, len(names))


def read_names(names: Names, modes: int) -> tuple[list[Any], Coded]:
    """The names as a checkpoint keeps them, and coded. Those that come coded need no spelling."""
    if isinstance(names, Coded) and len(names.codes) == modes:
        return [], names
    names = listed_names(names)
    rows = _split(names, modes > 1)
    if set(map(len, rows)) != {modes}:
        name, row = next(pair for pair in zip(names, rows, strict=True) if len(pair[1]) != modes)
        raise NetmendError(
            f"the series {name!r} has {len(row)} labels where the stream's have {modes}; "
            "name every series in the same way"
        )
    columns = [[row[mode] for row in rows] for mode in range(modes)]
    kinds = set(map(type, names)) - {tuple} | set(map(type, chain(*columns)))
    coded = Coded.of((list(dict.fromkeys(column)), numbered(column)) for column in columns)
    return names if kinds <= {str, int} else list(map(_plain, names)), coded


def count_modes(names: Names) -> int:
    """Text is split at arrows only if that gives all the first names as many labels."""
    if isinstance(names, Coded) and len(names.codes) > 1:
        return len(names.codes)
    sizes = set(map(len, _split(names := listed_names(names), True)))
    return sizes.pop() if len(sizes) == 1 else len(_labels(names[0], split=False))


def _split(names: Sequence[Any], at_arrows: bool) -> list[tuple[Any, ...]]:
    return [name if type(name) is tuple and name else _labels(name, at_arrows) for name in names]


def _labels(name: Any, split: bool) -> tuple[Any, ...]:
    name = _plain(name)
    if isinstance(name, tuple):
        return name or ("",)
    return tuple(_ARROW.split(name)) if split and isinstance(name, str) else (name,)


def text_of(label: Any) -> str:
    return unicodedata.normalize("NFC", str(_plain(label))).strip()


def _tidy(label: Any) -> Any:
    plain = _plain(label)
    return plain if isinstance(plain, int) else text_of(plain)


def _plain(name: Any) -> Any:
    """A name as a checkpoint keeps it: text, whole numbers, and tuples of them."""
    if type(name) is str:
        return name
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, int | np.integer):
        return int(name)
    return "" if name is None else str(name)
