"""How series are named: a label, a tuple of labels, or text like "a->b". Labels match by text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from netmend.errors import NetmendError

Key = tuple[str, ...]
_ARROW = re.compile(r"\s*(?:->|→)\s*")


@dataclass(frozen=True)
class Coded:
    """Many names from a table, with no Python object each: `labels[mode][codes[mode][row]]`."""

    labels: list[np.ndarray]
    codes: list[np.ndarray]

    @classmethod
    def of(cls, columns: list[tuple[list[Any], np.ndarray]]) -> "Coded":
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


def names_at(names: Names, rows: np.ndarray) -> list[Any]:
    if not isinstance(names, Coded):
        return [names[row] for row in rows.tolist()]
    pairs = zip(names.labels, names.codes, strict=True)
    columns = [labels[codes[rows]].tolist() for labels, codes in pairs]
    return list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]


def picked(names: Names, rows: np.ndarray) -> Names:
    """`names_at`, but coded names stay coded, with only the labels that these rows have."""
    if not isinstance(names, Coded):
        return names_at(names, rows)
    found = [np.unique(codes[rows], return_inverse=True) for codes in names.codes]
    labels = [own[used] for own, (used, _) in zip(names.labels, found, strict=True)]
    return Coded(labels, [codes for _, codes in found])


def numbered(names: Names) -> np.ndarray:
    """A number for each name, from 0 up, shared by equal ones."""
    if isinstance(names, Coded):
        from netmend.tables.series import distinct_rows  # It brings Polars, as a table has.

        return distinct_rows(names.codes, list(map(len, names.labels)), len(names))[1]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.fromiter(map(numbers.get, names), np.intp, len(names))


class Read(NamedTuple):
    """Names as a checkpoint keeps them, their keys, and each mode's labels by their text."""

    names: Sequence[Any]
    keys: list[Key]
    labels: list[dict[str, Any]]


def read_names(names: Sequence[Any], modes: int) -> Read:
    """A mode at a time, since its distinct labels are far fewer than the names."""
    rows = _split(names, modes > 1)
    if set(map(len, rows)) != {modes}:
        name, row = next(pair for pair in zip(names, rows, strict=True) if len(pair[1]) != modes)
        raise NetmendError(
            f"the series {name!r} has {len(row)} labels where the stream's have {modes}; "
            "name every series in the same way"
        )
    columns, labels, plain = [], [], set(map(type, names)) <= {str, int, tuple}
    for column in zip(*rows, strict=True):
        texts = {label: text_of(label) for label in dict.fromkeys(column)}
        columns.append(map(texts.__getitem__, column))
        first: dict[str, Any] = {}
        for label, text in texts.items():
            first.setdefault(text, _tidy(label))
        labels.append(first)
        plain = plain and set(map(type, column)) <= {str, int}
    names = names if plain else list(map(_plain, names))
    return Read(names, list(zip(*columns, strict=True)), labels)


def count_modes(names: Sequence[Any]) -> int:
    """Text is split at arrows only if that gives all the first names as many labels."""
    sizes = set(map(len, _split(names, True)))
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
    return text_of(plain) if isinstance(plain, str) else plain


def _plain(name: Any) -> Any:
    """A name as a checkpoint keeps it: text, whole numbers, and tuples of them."""
    if type(name) is str:
        return name
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, int | np.integer):
        return int(name)
    return "" if name is None else str(name)
