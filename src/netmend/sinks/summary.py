"""What a fill did, for people (`str`) and for scripts (`to_dict`)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from netmend.models.online.settings import StreamSettings
from netmend.models.result import Accuracy, Method
from netmend.models.settings import Settings
from netmend.parsing.durations import show_duration
from netmend.sinks.markup import for_notebook, table
from netmend.sinks.totals import totals_lines, totals_warnings
from netmend.slots.dataset import Dataset, Mended
from netmend.status import WORDS
from netmend.wording import worded

CLOSE = 0.9  # the strength from which the text mentions relatives


class Relative(NamedTuple):
    """A series, in one of the value columns. `strength` is the correlation of the two's changes."""

    series: str
    column: str
    strength: float


@dataclass(frozen=True)
class ColumnSummary:
    """One value column: its cells by status, how they were filled, and each series' relatives."""

    cells: dict[str, int]
    method: Method = field(repr=False)
    unit: str | None = None
    relatives: dict[str, list[Relative]] = field(default_factory=dict, repr=False)

    def lines(self, interval: float, streamed: bool = False) -> list[str]:
        total = sum(self.cells.values())
        counts = [f"{n:,} {word} ({n / total:.1%})" for word, n in self.cells.items() if n]
        lines = [f"Cells: {', '.join(counts)}."]
        if self.unit:
            lines.append(f"Values are rates, in {self.unit}.")
        if accuracy := self.method.accuracy:
            lines.append(
                f"Expected error of the fills: {accuracy.expected.l1:.1%} (linear interpolation: "
                f"{accuracy.interpolation.l1:.1%}). The {100 * interval:g}% intervals held "
                f"{accuracy.coverage:.0%} of {accuracy.trial_cells:,} trial cells."
            )
        elif self.cells["filled"] and streamed:
            lines.append(
                f"For the error to expect in each fill, see its {100 * interval:g}% interval."
            )
        elif self.cells["filled"]:
            lines.append("The error of the fills could not be measured.")
        if close := {
            name: own[0] for name, own in self.relatives.items() if abs(own[0].strength) >= CLOSE
        }:
            name, closest = max(close.items(), key=lambda pair: abs(pair[1].strength))
            other = f"its {closest.column}" if closest.series == name else closest.series
            lines.append(f"{len(close):,} series closely follow another, as {name} does {other}.")
        if self.method.unseen_error is not None:
            lines.append(
                f"Expected error in series never measured: {self.method.unseen_error:.0%}."
            )
        return lines + totals_lines(self.method)


@dataclass(frozen=True, repr=False)
class Summary:
    """`step` is None where the data has no timestamps. `columns` has each value column."""

    series: int
    slots: int
    start: str
    end: str
    step: str | None
    expectile: float
    interval: float
    columns: dict[str, ColumnSummary]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    streamed: bool = False

    @property
    def cells(self) -> dict[str, int]:
        """The number of cells of each status, over all value columns."""
        return {word: sum(c.cells[word] for c in self.columns.values()) for word in WORDS}

    @property
    def accuracy(self) -> Accuracy | None:
        """The error to expect in the first value column, or None for a stream or little data."""
        return next(iter(self.columns.values())).method.accuracy

    @property
    def extent(self) -> str:
        """The series and slots, in a sentence."""
        step = f" of {self.step}" if self.step else ""
        return f"{self.series:,} series, {self.slots:,} slots{step}, {self.start} to {self.end}."

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        return _plain(self)

    def __repr__(self) -> str:
        lines = [f"Read {note}." for note in self.notes]
        lines.append(self.extent)
        for name, column in self.columns.items():
            prefix = f"{name}: " if len(self.columns) > 1 else ""
            lines += [prefix + line for line in column.lines(self.interval, self.streamed)]
        return "\n".join([*lines, *(f"Warning: {warning}." for warning in self.warnings)])

    def _repr_html_(self) -> str:
        words = [word for word, count in self.cells.items() if count]
        header = ["", *words, "expected error", "interpolation's", "inside the interval"]
        rows = [
            [
                f"{name} ({column.unit})" if column.unit else name,
                *(f"{column.cells[word]:,}" for word in words),
                *_percentages(column.method.accuracy),
            ]
            for name, column in self.columns.items()
        ]
        warnings = (f"Warning: {warning}." for warning in self.warnings)
        return for_notebook(self.extent, table(header, rows), *warnings)


def summarise(
    mended: Mended,
    settings: Settings,
    methods: Mapping[str, Method],
    members: Dataset,
    counts: np.ndarray | None = None,
) -> Summary:
    """`members` has the series from before any sums.

    `counts` has the cells by value column and status, where `mended` no longer holds them."""
    dataset, time = mended.dataset, mended.dataset.time
    counts = count_cells(mended) if counts is None else counts
    columns = {
        name: ColumnSummary(
            dict(zip(WORDS, cells, strict=True)),
            methods[name],
            measure.unit,
            _relatives(methods[name], members),
        )
        for (name, measure), cells in zip(dataset.measures.items(), counts.tolist(), strict=True)
    }
    return Summary(
        series=len(dataset.keys),
        slots=len(time.labels),
        start=str(time.labels[0]),
        end=str(time.labels[-1]),
        step=show_duration(time.step) if time.clock else None,
        expectile=settings.expectile,
        interval=settings.interval,
        columns=columns,
        notes=dataset.notes,
        warnings=tuple(map(worded, [*dataset.warnings, *totals_warnings(methods)])),
        streamed=isinstance(settings, StreamSettings),
    )


def _percentages(accuracy: Accuracy | None) -> list[str]:
    if accuracy is None:
        return ["–"] * 3
    shares = (accuracy.expected.l1, accuracy.interpolation.l1, accuracy.coverage)
    return [f"{share:.1%}" for share in shares]


def _relatives(method: Method, members: Dataset) -> dict[str, list[Relative]]:
    found: dict[str, list[Relative]] = {}
    names, columns = members.series_names() if method.ties else [], list(members.measures)
    for series, column, relative, strength in method.ties:
        own = Relative(names[relative], columns[column], round(float(strength), 3))
        found.setdefault(names[series], []).append(own)
    return found


def count_cells(mended: Mended) -> np.ndarray:
    """Shape (value columns, statuses)."""
    codes, estimates = range(len(WORDS)), mended.estimates.values()
    return np.array([[np.count_nonzero(e.status == code) for code in codes] for e in estimates])


def _plain(item: Any) -> Any:
    if is_dataclass(item):
        item = {own.name: getattr(item, own.name) for own in fields(item) if own.name != "ties"}
    elif hasattr(item, "_asdict"):
        item = item._asdict()
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, tuple | list):
        return [_plain(value) for value in item]
    item = item.item() if isinstance(item, np.generic) else item
    return None if isinstance(item, float) and not math.isfinite(item) else item
