"""The series of a labelled stream: their names, and the row and the nodes that each has."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.streaming.tracker import check_series_count
from netmend.tables.dataset import Mode

Key = tuple[str, ...]
_ARROW = re.compile(r"\s*(?:->|→)\s*")


class Roster:
    """A name is a label, a tuple of labels, or text like "a->b". Labels match by their text.

    `nodes[mode]` lists a mode's labels, with None where one has left and another may move in.
    """

    def __init__(self, names: Sequence[Any] = (), nodes: Sequence[Sequence[Any]] = ()) -> None:
        self.names: list[Any] = [_tuples(name) for name in names]
        self.nodes = [list(labels) for labels in nodes]
        self._index()

    def __len__(self) -> int:
        return len(self.names)

    def find(self, names: Sequence[Hashable]) -> np.ndarray:
        """Each name's row, or -1 for one that is new."""
        if names == self.names:
            return np.arange(len(names))
        rows = np.array([self._by_name.get(name, -1) for name in names], np.intp)
        for n in np.flatnonzero(rows < 0).tolist() if self.names else ():
            rows[n] = row = self._by_key.get(_key(self.labels(names[n])), -1)
            if row >= 0:
                # Results spell a name as it was last given.
                self._by_name.pop(self.names[row], None)
                self.names[row], self._by_name[names[n]] = _plain(names[n]), row
        return rows

    def add(self, names: Sequence[Hashable]) -> None:
        """Give rows to names that `find` did not know."""
        if not self.nodes:
            sizes = {len(_labels(name, split=True)) for name in names}
            modes = sizes.pop() if len(sizes) == 1 else len(_labels(names[0], split=False))
        else:
            modes = len(self.nodes)
        new = {_key(labels := self.labels(name, modes)): (name, labels) for name in names}
        check_series_count(len(self) + len(new))
        self.nodes = self.nodes or [[] for _ in range(modes)]
        for mode, nodes in enumerate(self.nodes):
            known = {_text(label) for label in nodes if label is not None}
            free = [n for n, label in reversed(list(enumerate(nodes))) if label is None]
            for key, (_, labels) in new.items():
                if key[mode] not in known:
                    known.add(key[mode])
                    place = free.pop() if free else len(nodes)
                    nodes[place : place + 1] = [labels[mode]]
        self.names = [*self.names, *(_plain(name) for name, _ in new.values())]
        self._index_more(list(new))

    def keep(self, rows: np.ndarray) -> None:
        for nodes, used in zip(self.nodes, self.coords[rows].T, strict=True):
            for node in np.setdiff1d(np.arange(len(nodes)), used):
                nodes[node] = None
        self.names = [self.names[row] for row in rows]
        self._index([self._keys[row] for row in rows])

    def labels(self, name: Any, modes: int | None = None) -> tuple[Any, ...]:
        modes = modes or len(self.nodes)
        labels = _labels(name, split=modes > 1)
        if len(labels) != modes:
            raise NetmendError(
                f"the series {name!r} has {len(labels)} labels where the stream's have {modes}; "
                "name every series in the same way"
            )
        return labels

    @cached_property
    def modes(self) -> list[Mode]:
        """With no names, since each kind of slot has its own."""
        whole = [all(isinstance(label, int | None) for label in nodes) for nodes in self.nodes]
        return [
            Mode("", np.array([n or 0 for n in nodes]) if numbered else np.array(nodes, object))
            for nodes, numbered in zip(self.nodes, whole, strict=True)
        ]

    def _index(self, keys: list[Key] | None = None) -> None:
        self._keys: list[Key] = []
        self._by_name: dict[Any, int] = {}
        self._by_key: dict[Key, int] = {}
        self.coords = np.zeros((0, 1), np.int32)
        self._index_more(keys or [_key(self.labels(name)) for name in self.names])

    def _index_more(self, keys: list[Key]) -> None:
        """Index the last of `names`, which have these keys."""
        rows = range(len(self._keys), len(self))
        self._keys += keys
        self._by_name.update(zip(self.names[rows.start :], rows, strict=True))
        self._by_key.update(zip(keys, rows, strict=True))
        coords = np.zeros((len(keys), max(len(self.nodes), 1)), np.int32)
        for mode, nodes in enumerate(self.nodes):
            place = {_text(label): n for n, label in enumerate(nodes) if label is not None}
            coords[:, mode] = [place[key[mode]] for key in keys]
        self.coords = np.concatenate([self.coords, coords]) if rows.start else coords
        vars(self).pop("modes", None)


def _labels(name: Any, split: bool) -> tuple[Any, ...]:
    name = _plain(name)
    if isinstance(name, tuple):
        return name or ("",)
    return tuple(_ARROW.split(name)) if split and isinstance(name, str) else (name,)


def _key(labels: tuple[Any, ...]) -> Key:
    return tuple(map(_text, labels))


def _text(label: Any) -> str:
    return unicodedata.normalize("NFC", str(label)).strip()


def _plain(name: Any) -> Any:
    """A name as a checkpoint keeps it: text, whole numbers, and tuples of them."""
    if type(name) is str:
        return name
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, int | np.integer):
        return int(name)
    return "" if name is None else str(name)


def _tuples(name: Any) -> Any:
    return tuple(map(_tuples, name)) if isinstance(name, list | tuple) else name
