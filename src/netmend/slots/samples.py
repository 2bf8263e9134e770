"""What every source gives the slotter, and what the slotter makes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from netmend.compute.ordering import stable_order
from netmend.parsing.numbers import Numbers
from netmend.slots.dataset import Spans


@dataclass(frozen=True)
class Samples:
    """Sample n of `series[n]` was taken at `ticks[n]`, and has a value in each of `columns`.

    `known` has other numbers for each sample: the device's "uptime", the port's "speed" in bit/s,
    a "minimum" or a "maximum". `locate` names a sample in a message.
    """

    series: np.ndarray
    ticks: np.ndarray
    columns: dict[str, Numbers]
    known: dict[str, np.ndarray] = field(default_factory=dict)
    locate: Callable[[int], str] = "sample {}".format

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: np.ndarray) -> "Samples":
        return replace(
            self,
            series=self.series[rows],
            ticks=self.ticks[rows],
            columns={name: own.take(rows) for name, own in self.columns.items()},
            known={name: own[rows] for name, own in self.known.items()},
            locate=lambda row: self.locate(rows[row]),
        )

    def then(self, later: "Samples") -> "Samples":
        """These, and then the later ones, which have the same columns."""
        columns = {}
        for name, own in self.columns.items():
            parts, exact = (own, later.columns[name]), None
            if kinds := [part.exact.dtype for part in parts if part.exact is not None]:
                exact = np.concatenate([as_integers(part, kinds[0]) for part in parts])
            columns[name] = Numbers(np.concatenate([part.floats for part in parts]), exact)
        known = {kind: np.append(own, later.known[kind]) for kind, own in self.known.items()}
        series, ticks = np.append(self.series, later.series), np.append(self.ticks, later.ticks)
        return Samples(series, ticks, columns, known)

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """These rows, by series and then by time."""
        rows = rows[stable_order(self.series[rows])]
        series, ticks = self.series[rows], self.ticks[rows]
        if ((ticks[1:] < ticks[:-1]) & (series[1:] == series[:-1])).any():
            return rows[np.lexsort((ticks, series))]
        return rows


def as_integers(numbers: Numbers, kind: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (numbers.floats if numbers.exact is None else numbers.exact).astype(kind)


class Slotted(NamedTuple):
    """One value column, with a value at most for each series and slot. A counter has `spans`."""

    series: np.ndarray
    slots: np.ndarray
    numbers: Numbers
    spans: Spans | None = None
