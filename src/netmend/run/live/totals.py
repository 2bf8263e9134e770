"""A stream's totals: matched to its series in each slot, and kept in its checkpoint."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from netmend.cells import as_floats
from netmend.errors import NetmendError
from netmend.models.result import Estimate, Method
from netmend.models.totals.effect import MethodWithTotals
from netmend.models.totals.live import SAVED, LiveTotals
from netmend.models.totals.sums import Sums
from netmend.parsing.options import Reading, as_names
from netmend.run.live.core import Core
from netmend.run.live.forms import as_slot
from netmend.run.live.names import listed_names
from netmend.run.live.slot import Form, Slot
from netmend.sources.arrays import mode_names
from netmend.sources.totals.given import Totals, as_totals
from netmend.sources.totals.match import Match, by_weights, columns_summed, membership

if TYPE_CHECKING:
    from netmend.sources.totals.labels import Labels

log = logging.getLogger("netmend")


class Heard(NamedTuple):
    """A slot's totals, and how many slots the stream had learned before it."""

    sources: list[Totals]
    slots: int


class StreamTotals:
    """`before` a slot is learned, its totals are checked; `after` it, its fills are corrected."""

    def __init__(self, core: Core, saved: Mapping[str, Any] | None = None) -> None:
        self.core, self.columns = core, dict[int, LiveTotals]()
        self._matches: dict[tuple[int, str], tuple] = {}
        for key in saved or {}:
            if key.startswith("totals.") and key.endswith(".slots"):
                state = {name: saved[key.removesuffix("slots") + name] for name in SAVED}  # type: ignore[index]
                self.columns[int(key.split(".")[1])] = LiveTotals(core.settings, state)

    def state(self) -> dict[str, np.ndarray]:
        states = {number: live.state() for number, live in self.columns.items()}
        return {f"totals.{n}.{name}": x for n, state in states.items() for name, x in state.items()}

    def before(self, totals: Any, slot: Slot) -> Heard:
        """Raises for totals that fit nothing, while the stream is still as it was."""
        sources, known = as_totals(totals, None, None), self.core.roster.lineup.names
        self._sums(sources, slot, list(dict.fromkeys([*known, *_names(slot)])))
        for number, live in self.columns.items():
            live.foresee(self.core.trackers[number].forecast)
        return Heard(sources, self.core.counts.slots)

    def after(self, heard: Heard, slot: Slot, estimates: list[Estimate]) -> list[Estimate]:
        if self.core.counts.slots == heard.slots:  # The slot came too late to be learned.
            return estimates
        lineup, estimates = self.core.roster.lineup, list(estimates)
        devices = (_grid(slot.values.shape) if slot.names is None else lineup.coords)[:, 0]
        for number, sums in self._sums(heard.sources, slot, list(lineup.names)).items():
            live = self.columns.setdefault(number, LiveTotals(self.core.settings))
            estimates[number] = live.correct(estimates[number], sums, devices)
        return estimates

    def methods(self, names: Iterable[str], method: Method) -> dict[str, Method]:
        """For the summary of these value columns."""
        return {
            name: MethodWithTotals(**vars(method), totals=self.columns[n].effect())
            if n in self.columns
            else method
            for n, name in enumerate(names)
        }

    def _sums(self, sources: list[Totals], slot: Slot, names: list[Any]) -> dict[int, Sums]:
        found: dict[int, list[tuple[Match, np.ndarray]]] = {}
        shape = slot.values.shape if slot.names is None else (len(names),)
        measures = list(slot.measures or ["value"])
        for source, given in enumerate(sources):
            if given.options.get("counter"):
                raise NetmendError(
                    "a stream takes each total's increase in the slot, not a counter"
                )
            if given.weights is not None:
                readings = as_floats(given.values).astype(float).ravel()
                match = by_weights(given, len(readings), shape, _grid(shape))
                found.setdefault(0, []).append((match, readings))
                continue
            reading = Reading(**given.options)
            totals = as_slot(given.values, reading, Form("dict"))
            if totals.names is None:
                raise NetmendError("an array has no labels; pass `netmend.Totals(values, weights)`")
            own = list(totals.measures or ["value"])
            for name, column in columns_summed(own, measures).items() if totals.names else ():
                series = slot.form.keys, names if slot.names is not None else shape
                some, kept = self._match((source, name), given, reading, totals, series)
                if some is not None:
                    readings = some.merge(totals.values[kept, own.index(name)])
                    found.setdefault(measures.index(column), []).append((some, readings))
        sums = {}
        for number, parts in found.items():
            matches, readings = zip(*parts, strict=True)
            members = membership(matches, [(1, 0)] * len(parts), int(np.prod(shape)))
            sums[number] = Sums(members, np.concatenate(readings))
        return sums

    def _match(
        self, place: tuple[int, str], given: Totals, reading: Reading, totals: Slot, series: tuple
    ) -> tuple[Match | None, np.ndarray]:
        """Routing is slow, so the answer is kept for as long as the question stays the same."""
        keys = totals.form.keys if reading.keys is None else tuple(as_names(reading.keys))
        routes = given.paths if given.paths is not None else given.topology
        named = isinstance(routes, str | os.PathLike)
        question = (keys, _names(totals)), series, routes if named else id(routes)
        if self._matches.get(place, [None])[0] != question:
            answer = _matched(_labels(*question[0]), _labels(*series), place[1], given, reading)
            self._matches[place] = question, answer, routes  # kept, so that its id is not reused
        return self._matches[place][1]


def _matched(
    totals: "Labels", series: "Labels", title: str, given: Totals, reading: Reading
) -> tuple[Match | None, np.ndarray]:
    """Also the totals that are used: some may name series that the stream has yet to meet."""
    from netmend.sources.totals.labels import UnknownLabels
    from netmend.sources.totals.matching import by_labels, side_of

    kept = np.arange(len(totals.rows))
    while True:
        try:
            some = totals._replace(rows=[totals.rows[n] for n in kept])
            return by_labels(some, series, side_of(title), given, given, reading), kept
        except UnknownLabels as error:
            if not error.known.any():
                raise
            log.warning("Some totals are not used: %s", error)
            if len(error.known) != len(kept):
                return None, kept
            kept = kept[error.known]


def _labels(keys: tuple, names: list[Any] | tuple[int, ...]) -> "Labels":
    """Of named series, or of an array of this shape."""
    from netmend.sources.totals.labels import Labels, as_text

    names = list(np.ndindex(names)) if isinstance(names, tuple) else names
    parts = (name if isinstance(name, tuple) else re.split("->|→", str(name)) for name in names)
    rows = [tuple(map(as_text, labels)) for labels in parts]
    modes = max(map(len, rows), default=0)
    titles = map(str, keys) if len(keys) == modes and None not in keys else mode_names(modes)
    return Labels(tuple(titles), [row + ("",) * (modes - len(row)) for row in rows])


def _names(slot: Slot) -> list[Any]:
    return [] if slot.names is None else listed_names(slot.names)


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.indices(shape).reshape(len(shape), -1).T
