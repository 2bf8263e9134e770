"""A stream's start from past data: the same updates that it would have had live."""

from typing import Any

import numpy as np

from netmend import progress
from netmend.run.live.core import Core
from netmend.run.live.slot import Form
from netmend.slots.dataset import Dataset
from netmend.sources.arrays import ArrayLayout


def history_form(dataset: Dataset) -> tuple[Form, list[Any] | None]:
    """The form that one slot of this data has, and the names of its series, if any."""
    layout = dataset.layout
    if isinstance(layout, ArrayLayout):
        return Form("masked" if layout.masked else "array"), None
    table: Any = getattr(layout, "table", layout)
    kind = "polars" if table is layout else "pandas"
    if hasattr(table, "names"):
        return Form(kind, (), dataset.time.name, table.columns, wide=True), list(table.names)
    labels = [np.array(list(mode.labels), object) for mode in dataset.modes]
    columns = [own[index].tolist() for own, index in zip(labels, dataset.keys.T, strict=True)]
    names = list(zip(*columns, strict=True)) if len(columns) > 1 else next(iter(columns), [""])
    keys = tuple(mode.name for mode in dataset.modes)
    if isinstance(table, ArrayLayout):
        return Form("xarray", keys, dataset.time.name), names
    return Form(kind, keys, dataset.time.name, table.columns), names


def replay(core: Core, dataset: Dataset, names: list[Any] | None) -> None:
    time, matrices = dataset.time, [measure.values for measure in dataset.measures.values()]
    if names is None and not time.clock:
        # An array has no times, so the first live slot may have any date.
        ticks: list[Any] = [None] * len(time.labels)
    else:
        core.clock.step, ticks = time.step, time.ticks.tolist()
    for slot, tick in enumerate(ticks):
        values = np.stack([matrix[:, slot] for matrix in matrices], axis=1)
        if names is None:
            core.update_array(values.reshape(dataset.shape[:-1]), tick, time.clock)
        else:
            rows = np.flatnonzero(~np.isnan(values).all(axis=1))
            core.update_named([names[row] for row in rows], values[rows], tick, time.clock)
        progress.advance("Learning from history", slot + 1, len(ticks))
