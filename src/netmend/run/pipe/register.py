"""The series that a stream's rows have named, numbered in the order that they came."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from netmend.compute.distinct import distinct_rows
from netmend.parsing.columns import encode, encode_labels
from netmend.slots.labels import NEVER, first_meetings, merge_spellings, same_series, variants
from netmend.slots.series import index_series


@dataclass
class Register:
    """`labels` has a row for each series. Before the slot `apart[s]`, in which it first occurred
    beside another spelling of itself, series s is taken as `usual[s]`. `seen` has its last slot.

    The `distinct` labels occurred together in the first rows.
    """

    labels: pl.DataFrame
    usual: np.ndarray = field(default_factory=lambda: np.arange(0))
    apart: np.ndarray = field(default_factory=lambda: np.arange(0))
    seen: np.ndarray = field(default_factory=lambda: np.arange(0))
    distinct: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.usual)

    def numbers(self, table: pl.DataFrame) -> np.ndarray:
        """Each row's series, new ones included."""
        if not (keys := self.labels.columns):
            self._grow(1)
            return np.zeros(len(table), np.int32)
        raw = [encode(table[key]) for key in keys]
        written, rows = distinct_rows([c for _, c in raw], [len(x) for x, _ in raw], len(table))
        first = np.empty(len(written), np.int64)
        first[rows[::-1]] = np.arange(len(table))[::-1]
        order = np.argsort(first)
        tidy = pl.DataFrame(
            [_tidied(own)[at] for (own, _), at in zip(raw, written[order].T, strict=True)]
        )
        both = pl.concat([self.labels, tidy], how="vertical_relaxed") if len(self) else tidy
        if len(labels := both.unique(maintain_order=True)) > len(self):
            self.labels = labels
            self._grow(len(labels))
        found = both[len(both) - len(tidy) :].join(
            labels.with_row_index("#number"), keys, "left", nulls_equal=True, maintain_order="left"
        )
        numbers = np.empty(len(written), np.int32)
        numbers[order] = found["#number"].to_numpy()
        return numbers[rows]

    def meet(self, head: pl.DataFrame, time: str) -> list[str]:
        """Let the first rows say which spellings are the usual ones. Tells what is merged."""
        keys = self.labels.columns
        merged, done = merge_spellings(head, time, index_series(head, keys)[0])
        self.distinct = [x for mode in index_series(merged, keys)[0] for x in variants(mode.labels)]
        if done:
            self.numbers(merged)
        return done

    def merged(self, series: np.ndarray, slots: np.ndarray, stop: int) -> np.ndarray:
        """The series that each sample is taken as, judged by the slots before `stop`."""
        if np.array_equal(self.usual, np.arange(len(self))):
            return series
        met = first_meetings(self.usual, series[slots < stop], slots[slots < stop])
        self.apart = np.minimum(self.apart, met)
        return np.where(slots < self.apart[series], self.usual[series], series).astype(np.int32)

    def keep(self, kept: np.ndarray) -> None:
        self.labels, self.apart, self.seen = (
            self.labels.filter(kept),
            self.apart[kept],
            self.seen[kept],
        )
        self.usual = same_series(self.labels, self.distinct)

    def _grow(self, count: int) -> None:
        more = count - len(self)
        self.usual = (
            same_series(self.labels, self.distinct) if self.labels.columns else np.arange(count)
        )
        self.apart = np.append(self.apart, np.full(more, NEVER))
        self.seen = np.append(self.seen, np.full(more, NEVER))


def _tidied(distinct: pl.Series) -> pl.Series:
    labels, codes = encode_labels(distinct)
    return labels.gather(codes).alias(distinct.name)
