"""Where the lack of flow records means that they were lost, and not that there was no traffic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend.parsing.durations import DAY
from netmend.slots.dataset import Dataset
from netmend.sources.files.flow_times import Pieces

_MANY_FLOWS = 10  # So many in a slot that none at all is no chance.
_STEADY_SLOTS = 10  # The active slots, for each idle stretch, that make a series steady.
_CHANCE = 0.05  # Of one false dropout in all the data.


class Absence(NamedTuple):
    """`inactive` cells are `missing` too. `guessed` counts those known only from their traffic."""

    missing: np.ndarray
    inactive: np.ndarray | None = None
    guessed: int = 0


@dataclass(frozen=True)
class FlowCells:
    """Piece p lies in the cell `series[p]`, `slots[p]`, and came from `exporters[p]`, if known."""

    dataset: Dataset
    series: np.ndarray
    slots: np.ndarray
    pieces: Pieces
    exporters: np.ndarray | None

    def counted(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """The pieces in each cell, or the chosen ones."""
        shape = len(self.dataset.keys), len(self.dataset.time.labels)
        cells = np.ravel_multi_index((self.series, self.slots), shape)
        return np.bincount(
            cells if chosen is None else cells[chosen], minlength=np.prod(shape)
        ).reshape(shape)

    def absence(self, absent: str | None, extend: bool) -> Absence:
        flowing = self.counted()
        if absent is not None:
            return Absence((flowing == 0) & (absent == "missing"))
        # Long flows reach beyond the time that was exported, where nothing else can show.
        opens = self.slots[self.pieces.last].min()
        closes = self.slots[np.diff(self.pieces.flows, prepend=-1) > 0].max()
        slots = np.arange(flowing.shape[1])
        beyond = (slots < opens) | (slots > closes)
        lost, heard = self._unheard(flowing.shape)
        guessed = np.zeros_like(lost)
        if self.exporters is None and closes - opens > 1:
            # The outer slots may be covered only in part, so they follow their neighbours.
            guessed = self._dropped_out(flowing, heard & (slots > opens) & (slots < closes))
            guessed = guessed[:, slots.clip(opens + 1, closes - 1)] & (flowing == 0) & ~beyond
        missing = np.where(beyond, flowing == 0, lost | guessed)
        # A pair that drops out for good may really have ended, so nothing is invented there.
        begun, goes_on = (
            np.logical_or.accumulate(~missing[:, ::way], 1)[:, ::way] for way in (1, -1)
        )
        inactive = (missing & beyond) | (guessed & ~(begun & goes_on))
        return Absence(missing, None if extend else inactive, int(guessed.sum()))

    def _unheard(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The cells of each exporter's pairs while it was silent, and when any was heard."""
        lost, heard = np.zeros(shape, bool), np.zeros(shape[1], bool)
        senders = np.zeros_like(self.series) if self.exporters is None else self.exporters
        for own in np.split(
            np.argsort(senders, kind="stable"), np.cumsum(np.bincount(senders))[:-1]
        ):
            flowing = np.bincount(self.slots[own], minlength=shape[1])
            silent = silent_slots(
                flowing, np.bincount(self.slots[own], self.pieces.last[own], shape[1])
            )
            lost[np.unique(self.series[own])] |= silent
            heard |= ~silent
        return lost | ~heard, heard

    def _dropped_out(self, flowing: np.ndarray, heard: np.ndarray) -> np.ndarray:
        """Steady pairs that fall silent, and all the pairs of a steady origin that does."""
        origins, day = self.dataset.keys[:, 0], DAY // self.pieces.step
        whole = np.zeros((origins.max() + 1, len(heard)), flowing.dtype)
        np.add.at(whole, origins, flowing)
        return dropouts(flowing, heard, day) | dropouts(whole, heard, day)[origins]


def silent_slots(flowing: np.ndarray, ending: np.ndarray) -> np.ndarray:
    """When one exporter was not heard, given how many of its flows run, and end, in each slot.

    A record is sent as its flow ends, so a long flow may run on through an outage.
    """
    silent = flowing == 0
    if np.median(ending[~silent]) < _MANY_FLOWS:
        return silent
    silent |= (ending == 0) & (np.cumsum(ending) > 0)
    # An outage seldom keeps to the slots' edges.
    beside = np.zeros_like(silent)
    for way in (slice(None), slice(None, None, -1)):
        usual = ending[way][:-2]
        beside[way][1:-1] |= silent[way][2:] & (ending[way][1:-1] < usual - 3 * np.sqrt(usual))
    return silent | beside


def dropouts(flowing: np.ndarray, heard: np.ndarray, day: int) -> np.ndarray:
    """The stretches in which steady series have no flow, for records that name no exporter.

    `flowing` (series, slots) counts flows, and only the `heard` slots tell anything. What comes
    back `day` slots later or earlier is the series' own rhythm.
    """
    found, slots = np.zeros(flowing.shape, bool), np.flatnonzero(heard)
    active = np.count_nonzero(flowing[:, slots], axis=1)
    tried = np.flatnonzero((2 * active >= len(slots)) & (active < len(slots)))
    for series in tried:
        counts = flowing[series, slots]
        stretches = np.flatnonzero(np.diff(counts == 0, prepend=False, append=False)).reshape(-1, 2)
        if _STEADY_SLOTS * len(stretches) > active[series]:
            continue
        idle, usual = heard & (flowing[series] == 0), np.median(counts[counts > 0])
        daily = [_daily(idle, slots[first:stop], day) for first, stop in stretches]
        for (first, stop), nightly in zip(stretches, daily, strict=True):
            own = slots[first:stop]
            # What rests at night may rest at weekends too.
            if nightly or (len(own) >= day and any(daily)):
                continue
            beside = np.r_[counts[max(first - 3, 0) : first], counts[stop : stop + 3]].mean()
            # The chance of a slot with no flow, going by the idle stretches and by the flows.
            chance = min(len(stretches) / active[series], np.exp(-beside))
            unlikely = len(tried) * len(slots) * chance ** len(own) < _CHANCE
            found[series, own] = unlikely and 4 * beside >= usual
    return found


def _daily(idle: np.ndarray, slots: np.ndarray, day: int) -> bool:
    others = [slots + shift for shift in (-day, day) if len(slots) < day]
    others = [own[(own >= 0) & (own < len(idle))] for own in others]
    return any(2 * idle[own].sum() > len(own) for own in others)
