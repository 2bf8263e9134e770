"""The series of a labelled stream: their names, and the row and the nodes that each has."""

from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from math import prod
from typing import Any

import numpy as np

from netmend.live.names import Coded, Key, Names, count_modes, names_at, read_names, text_of
from netmend.streaming.tracker import check_series_count
from netmend.tables.dataset import Mode


class Lineup:
    """The series at one moment. They seldom change, so what is made of them is made once."""

    def __init__(self, names: list[Any]) -> None:
        self.names = names
        self._made: dict[Hashable, Any] = {}

    def once(self, what: Hashable, make: Callable[[], Any]) -> Any:
        if what not in self._made:
            self._made[what] = make()
        return self._made[what]


class Roster:
    """`nodes[mode]` lists a mode's labels, with None where one has left and another may move in."""

    lineup: Lineup
    _places: list[dict[str, int]]  # For each mode, the node of each label's text.

    def __init__(self, names: Sequence[Any] = (), nodes: Sequence[Sequence[Any]] = ()) -> None:
        self.nodes = [list(labels) for labels in nodes]
        self._index([_tuples(name) for name in names])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def names(self) -> list[Any]:
        return self.lineup.names

    @property
    def modes(self) -> list[Mode]:
        """With no names, since each kind of slot has its own."""
        return self.lineup.once("modes", lambda: list(map(_mode, self.nodes)))

    def find(self, names: Names) -> np.ndarray:
        """Each name's row, or -1 for one that is new."""
        if isinstance(names, Coded):
            return self._find_coded(names)
        if names == self.names:
            return np.arange(len(names))
        rows = _looked_up(self._by_name, names)
        if self.names and len(unknown := np.flatnonzero(rows < 0)):
            read = read_names(names_at(names, unknown), len(self.nodes))
            rows[unknown] = found = _looked_up(self._by_key, read.keys)
            if (found >= 0).any():
                self._respell(found.tolist(), read.names)
        return rows

    def add(self, names: Sequence[Hashable]) -> np.ndarray:
        """Give rows to names that `find` did not know, and return them."""
        read = read_names(names, len(self.nodes) or count_modes(names))
        new = dict(zip(read.keys, read.names, strict=True))
        check_series_count(len(self) + len(new))
        self.nodes = self.nodes or [[] for _ in read.labels]
        self._places = self._places or [{} for _ in read.labels]
        for nodes, places, labels in zip(self.nodes, self._places, read.labels, strict=True):
            arrived = [text for text in labels if text not in places]
            free = [n for n, label in enumerate(nodes) if label is None] if arrived else []
            spots = [*free, *range(len(nodes), len(nodes) + len(arrived))]
            for text, place in zip(arrived, spots, strict=False):
                nodes[place : place + 1], places[text] = [labels[text]], place
        self._append(list(new.values()), list(new))
        return _looked_up(self._by_key, read.keys)

    def keep(self, rows: np.ndarray) -> None:
        for nodes, used in zip(self.nodes, self.coords[rows].T, strict=True):
            for node in np.setdiff1d(np.arange(len(nodes)), used):
                nodes[node] = None
        self._index([self.names[row] for row in rows])

    def _find_coded(self, names: Coded) -> np.ndarray:
        """By the flat index of each name's nodes. One more node a mode stands for the new ones."""
        shape = [len(nodes) + 1 for nodes in self.nodes]
        if len(shape) != len(names.codes) or prod(shape) >= 2**63:
            return self.find(names_at(names, np.arange(len(names))))
        nodes = [
            _looked_up(places, list(map(text_of, labels)))[codes]
            for places, labels, codes in zip(self._places, names.labels, names.codes, strict=True)
        ]
        wanted = np.ravel_multi_index(nodes, shape, mode="wrap")
        known, rows = self.lineup.once("by nodes", lambda: _sorted(self.coords, shape))
        at = np.searchsorted(known, wanted) % len(known)
        return np.where(known[at] == wanted, rows[at], -1)

    def _respell(self, rows: list[int], spellings: Sequence[Any]) -> None:
        """Results spell a name as it was last given."""
        names = list(self.names)
        for row, name in zip(rows, spellings, strict=True):
            if row >= 0 and names[row] != name:
                self._by_name.pop(names[row], None)
                names[row], self._by_name[name] = name, row
        self.lineup = self.lineup if names == self.names else Lineup(names)

    def _index(self, names: list[Any]) -> None:
        self._places = [
            {text_of(label): n for n, label in enumerate(nodes) if label is not None}
            for nodes in self.nodes
        ]
        self._by_name: dict[Any, int] = {}
        self._by_key: dict[Key, int] = {}
        self.lineup = Lineup([])
        self.coords = np.zeros((0, 1), np.int32)
        if names:
            self._append(names, read_names(names, len(self.nodes)).keys)

    def _append(self, names: list[Any], keys: list[Key]) -> None:
        rows = range(len(self), len(self) + len(names))
        self._by_name.update(zip(names, rows, strict=True))
        self._by_key.update(zip(keys, rows, strict=True))
        columns = list(map(_looked_up, self._places, zip(*keys, strict=True)))
        coords = np.stack(columns, axis=1, dtype=np.int32)
        self.coords = np.concatenate([self.coords, coords]) if rows.start else coords
        self.lineup = Lineup(self.names + names)


def _looked_up(numbers: dict[Any, int], items: Sequence[Any]) -> np.ndarray:
    return np.fromiter(map(numbers.get, items, repeat(-1)), np.intp, len(items))


def _sorted(coords: np.ndarray, shape: list[int]) -> tuple[np.ndarray, np.ndarray]:
    flat = np.ravel_multi_index(tuple(coords.T), shape)
    return flat[rows := np.argsort(flat)], rows


def _mode(nodes: list[Any]) -> Mode:
    numbered = all(isinstance(label, int | None) for label in nodes)
    return Mode("", np.array([n or 0 for n in nodes]) if numbered else np.array(nodes, object))


def _tuples(name: Any) -> Any:
    return tuple(map(_tuples, name)) if isinstance(name, list | tuple) else name
