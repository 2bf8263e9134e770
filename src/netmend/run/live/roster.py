"""The series of a labelled stream: their names, and the row and the nodes that each has."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from math import prod
from typing import Any

import numpy as np

from netmend.models.online.tracker import check_series_count
from netmend.run.live.names import (
    Coded,
    Names,
    count_modes,
    listed_names,
    picked,
    read_names,
    text_of,
)
from netmend.slots.dataset import Mode


@dataclass(frozen=True, eq=False)
class Lineup:
    """The series at one moment. They seldom change, so what is made of them is made once.

    `nodes[mode]` lists a mode's labels, with None where one has left and another may move in.
    `spelled` has the first series' names. The rest came coded, and go by their nodes' labels.
    """

    nodes: list[list[Any]]
    coords: np.ndarray
    spelled: list[Any]
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def names(self) -> list[Any]:
        if not len(rest := self.coords[len(self.spelled) :]):
            return self.spelled
        labels = [np.fromiter(own, object) for own in self.nodes]
        return self.spelled + listed_names(Coded(labels, list(rest.T)))

    @cached_property
    def modes(self) -> list[Mode]:
        """With no names, since each kind of slot has its own."""
        return list(map(_mode, self.nodes))

    def rows_at(self, coords: np.ndarray) -> np.ndarray:
        """The row of the series at each of `coords`, or -1. A node of -1 is a new one."""
        known, rows = self._sorted
        at = np.searchsorted(known, wanted := _flat(coords, self.nodes)) % len(known)
        return np.where(known[at] == wanted, rows[at], -1)

    def once(self, what: Hashable, make: Callable[[], Any]) -> Any:
        if what not in self._made:
            self._made[what] = make()
        return self._made[what]

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        flat = _flat(self.coords, self.nodes)
        # Series arrive in sorted runs, which a stable sort only has to merge.
        return flat[rows := np.argsort(flat, kind="stable")], rows


class Roster:
    def __init__(self, names: Sequence[Any] = (), nodes: Sequence[Sequence[Any]] = ()) -> None:
        spelled, labels = list(map(_tuples, names)), [list(map(_tuples, own)) for own in nodes]
        self._places = list(map(_places_of, labels))  # For each mode, each text's node.
        self._known: dict[Any, int] = {}  # Rows by spelling, to save reading a name again.
        coords = np.zeros((0, 0), np.int32)
        if spelled:
            coords = _coords_of(read_names(spelled, len(labels))[1], self._places)
        self.lineup = Lineup(labels, coords, spelled)

    def __len__(self) -> int:
        return len(self.lineup.coords)

    def find(self, names: Names) -> np.ndarray:
        """Each name's row, or -1 for one that is new."""
        if not len(self):
            return np.full(len(names), -1)
        if isinstance(names, Coded) and len(names.codes) == len(self._places):
            return self.lineup.rows_at(_coords_of(names, self._places))
        if (names := listed_names(names)) == self.lineup.spelled:
            return np.arange(len(names))
        rows = _looked_up(self._known, names)
        if len(unknown := np.flatnonzero(rows < 0)):
            spellings, coded = read_names(picked(names, unknown), len(self._places))
            rows[unknown] = found = self.find(coded)
            if (found >= 0).any():
                self._respell(found.tolist(), spellings)
        return rows

    def add(self, names: Names) -> np.ndarray:
        """Give rows to names that `find` did not know, and return them."""
        old, modes = self.lineup, len(self._places) or count_modes(names)
        spellings, coded = read_names(names, modes)
        nodes = [list(own) for own in old.nodes or [[]] * modes]
        places = [dict(own) for own in self._places or [{}] * modes]
        for mode in zip(nodes, places, coded.labels, strict=True):
            _admit(*mode)
        coords = _coords_of(coded, places)
        _, first, series = np.unique(_flat(coords, nodes), return_index=True, return_inverse=True)
        check_series_count(len(self) + len(first))
        fresh = np.zeros(len(coords), bool)
        fresh[first] = True
        rows = (len(self) - 1 + np.cumsum(fresh))[first][series]
        spelled = old.spelled
        if spellings:
            new = dict(zip(rows.tolist(), spellings, strict=True))
            self._known.update(zip(new.values(), new, strict=True))
            spelled = old.names + list(new.values())
        coords = np.concatenate([old.coords.reshape(-1, modes), coords[fresh]])
        self._places, self.lineup = places, Lineup(nodes, coords, spelled)
        return rows

    def keep(self, rows: np.ndarray) -> None:
        old, coords = self.lineup, self.lineup.coords[rows]
        nodes = [
            [label if node in used else None for node, label in enumerate(own)]
            for own, used in zip(old.nodes, map(set, coords.T.tolist()), strict=True)
        ]
        self._places, self._known = list(map(_places_of, nodes)), {}
        self.lineup = Lineup(nodes, coords, [old.names[row] for row in rows])

    def _respell(self, rows: list[int], spellings: Sequence[Any]) -> None:
        """Results spell a name as it was last given."""
        names = list(self.lineup.names)
        for row, name in zip(rows, spellings, strict=True):
            if row >= 0:
                self._known.pop(names[row], None)
                names[row], self._known[name] = name, row
        if names != self.lineup.spelled:
            self.lineup = replace(self.lineup, spelled=names)


def _admit(nodes: list[Any], places: dict[str, int], labels: np.ndarray) -> None:
    """Give each new label a node: one that was left, if there is any."""
    vacant = (node for node, label in enumerate(nodes) if label is None)
    for label in labels.tolist():
        if (text := str(label)) not in places:
            places[text] = node = next(vacant, len(nodes))
            nodes[node : node + 1] = [label]


def _places_of(nodes: Sequence[Any]) -> dict[str, int]:
    return {text_of(label): node for node, label in enumerate(nodes) if label is not None}


def _coords_of(names: Coded, places: list[dict[str, int]]) -> np.ndarray:
    """Each name's nodes, shape (names, modes), with -1 for a label that has none."""
    modes = zip(places, names.labels, names.codes, strict=True)
    nodes = [_looked_up(own, list(map(str, labels)))[codes] for own, labels, codes in modes]
    return np.stack(nodes, axis=1, dtype=np.int32)


def _flat(coords: np.ndarray, nodes: list[list[Any]]) -> np.ndarray:
    """A key for each row of `coords`: a flat index or, where that would overflow, its bytes."""
    shape = [len(own) + 1 for own in nodes]  # The last of each mode stands for -1.
    if prod(shape) < 2**63:
        return np.asarray(np.ravel_multi_index(tuple(coords.T), shape, mode="wrap"))
    return np.ascontiguousarray(coords).view(f"S{coords.itemsize * len(shape)}").ravel()


def _looked_up(numbers: dict[Any, int], items: Sequence[Any]) -> np.ndarray:
    return np.fromiter(map(numbers.get, items, repeat(-1)), np.intp, len(items))


def _mode(nodes: list[Any]) -> Mode:
    numbered = all(isinstance(label, int | None) for label in nodes)
    return Mode("", np.array([n or 0 for n in nodes]) if numbered else np.array(nodes, object))


def _tuples(name: Any) -> Any:
    return tuple(map(_tuples, name)) if isinstance(name, list | tuple) else name
