"""OpenMetrics text for `promtool` to backfill, under names that no measurement has."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import IO

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset, Mended
from netmend.sources.long import long_layout
from netmend.status import Status

_CODES = ", ".join(f"{status.value} {status.name.lower()}" for status in Status)
# The ending of the name, and the help text, for each part of an estimate in its order.
FAMILIES = {
    "": "The measurement where there is one, and otherwise an estimate.",
    "_lower": "The lower bound of the estimate.",
    "_upper": "The upper bound of the estimate.",
    "_status": f"What the value is: {_CODES}.",
}
_PIECE_ROWS = 500_000


def metric_name(name: str, derived: Sequence[str] = ()) -> str:
    """Increases and sums have names of their own, so that no query mixes them with the rest."""
    words = ["netmend", name.removesuffix("_total"), *derived]
    return _spelled_out("_".join(words).replace(" ", "_"), "[^a-zA-Z0-9_:]")


def label_names(names: Collection[str]) -> dict[str, str]:
    """What each label is called in the output. A space is `_`, unless that would join two."""
    plain = {name: name.replace(" ", "_") for name in names}
    counts = Counter(plain.values())
    return {name: _label_name(own if counts[own] == 1 else name) for name, own in plain.items()}


def relabelled(series: list[dict[str, str]]) -> list[dict[str, str]]:
    """Each series' labels, under their names in the output."""
    names = label_names(set[str]().union(*series))
    if all(old == new for old, new in names.items()):
        return series
    return [{names[name]: label for name, label in own.items()} for own in series]


def write(mended: Mended, file: IO[bytes]) -> None:
    """An inactive cell has a status and no value."""
    dataset = mended.dataset
    labels, stamps = _label_sets(dataset), _stamps(dataset)
    families = [
        (metric_name(name, dataset.measures[name].derived) + ending, text, matrix)
        for name, estimate in mended.estimates.items()
        for (ending, text), matrix in zip(FAMILIES.items(), estimate, strict=True)
    ]
    _refuse_twins([name for name, _, _ in families], dataset.measures)
    for name, text, matrix in families:
        file.write(f"# HELP {name} {text}\n# TYPE {name} gauge\n".encode())
        _write_samples(file, pl.Series([name + own for own in labels]), matrix, stamps)
    file.write(b"# EOF\n")


def _write_samples(
    file: IO[bytes], names: pl.Series, matrix: np.ndarray, stamps: pl.Series
) -> None:
    """One series after another, each in time order, as the format requires."""
    count = _PIECE_ROWS // len(stamps) + 1
    for first in range(0, len(names), count):
        piece = matrix[first : first + count]
        series, slots = np.nonzero(piece == piece)
        columns = {"name": names[first + series], "value": piece[series, slots]}
        table = pl.DataFrame(columns | {"time": stamps[slots]})
        table.write_csv(file, include_header=False, separator=" ", quote_style="never")


def _stamps(dataset: Dataset) -> pl.Series:
    time = dataset.time
    if not time.clock:
        raise NetmendError("OpenMetrics needs dates and times, and the data has none; write CSV")
    if not time.zoned:
        raise NetmendError(
            "OpenMetrics needs to know the times' zone; name it, such as UTC, with --timezone"
        )
    ticks = time.ticks
    return pl.Series(ticks / SECOND if (ticks % SECOND).any() else ticks // SECOND).cast(pl.String)


def _label_sets(dataset: Dataset) -> list[str]:
    """Each series' `{key="label",…}`: its keys, and the columns that are constant in it."""
    layout = long_layout(dataset)
    columns = layout.per_series(dataset, {}).get_columns()
    for carried in layout.carried.values():
        if carried.rows.shape[1] == 1:
            columns.append(carried.gather((len(dataset.keys), 1)))
    names = list(label_names([column.name for column in columns]).values())
    _refuse_twins(names, [column.name for column in columns])
    pairs = [
        ["" if x in (None, "") else f'{name}="{_escaped(str(x))}"' for x in column.to_list()]
        for name, column in zip(names, columns, strict=True)
    ]
    sets = [",".join(filter(None, own)) for own in zip(*pairs, strict=True)] or [""]
    return [f"{{{own}}}" if own else "" for own in sets]


def _label_name(name: str) -> str:
    """Names that begin with two underscores are Prometheus's own."""
    plain = _spelled_out(name, "[^a-zA-Z0-9_]")
    return plain if re.match(r"[a-zA-Z]|_[^_]", plain) else f"label_{plain}"


def _spelled_out(name: str, unfit: str) -> str:
    """With `_2e_` for a dot, and so on: names stay distinct, and no scrape alters them."""
    return re.sub(unfit, lambda found: f"_{ord(found[0]):x}_", name)


def _escaped(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _refuse_twins(names: list[str], columns: Iterable[str]) -> None:
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise NetmendError(
            f"two of the columns {listed(list(columns))} would both be {twins[0]!r} in "
            "OpenMetrics; rename one"
        )
