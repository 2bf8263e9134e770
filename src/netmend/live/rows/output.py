"""The filled slots of `netmend stream`, collected and made into rows."""

from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.live.rows.gather import Plan
from netmend.recovery.result import Estimate
from netmend.status import Status
from netmend.tables.columns import as_column
from netmend.tables.long import PARTS
from netmend.tables.options import listed


class Output:
    """A wide input stays wide and holds the values only, unless `long`."""

    def __init__(self, plan: Plan, long: bool) -> None:
        self.roles, self.wide = plan.roles, plan.roles.wide and not long
        self.keys, self.measures, self.columns = self.roles.keys, self.roles.values, plan.columns
        if self.roles.wide and long:
            self.keys, self.measures = ["series"], ["value"]
            self.columns = [self.roles.time, *self.roles.others, "series", "value"]
        several = len(self.measures) > 1
        self.added = {
            f"{name}_{part}" if several else part: (column, part)
            for column, name in enumerate(() if self.wide else self.measures)
            for part in PARTS
        }
        if clash := [name for name in self.added if name in self.columns]:
            raise NetmendError(f"the output adds the columns {listed(clash)}; rename the input's")
        self.names: list[Any] = []
        self.labels = pl.DataFrame()
        self.cells = 0
        self._slots: list[tuple[int, pl.DataFrame, list[Estimate], np.ndarray]] = []

    def add(self, time: int, names: list[Any], filled: list[Estimate], source: np.ndarray) -> None:
        """`time` indexes what `take` is given. `source` has each series' input row, or -1."""
        if names is not self.names and names != self.names:
            # Series mostly just arrive, and then only the new ones' labels are made.
            known = len(self.names) if names[: len(self.names)] == self.names else 0
            columns = zip(*names[known:], strict=True) if len(self.keys) > 1 else [names[known:]]
            titled = dict(zip(self.keys or ["series"], map(list, columns), strict=True))
            new = pl.DataFrame(titled, strict=False)
            parts = [self.labels, new] if known else [new]
            self.names, self.labels = names, pl.concat(parts, how="vertical_relaxed", rechunk=True)
        self._slots.append((time, self.labels, filled, source))
        self.cells += len(names)

    def take(self, times: pl.Series, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of the slots so far, which are then let go."""
        indices, labels, filled, sources = zip(*self._slots, strict=True)
        self._slots, self.cells = [], 0
        if self.wide:
            matrix = np.stack([estimates[0].values for estimates in filled], axis=1)
            # With no status beside it, a mere fallback would pass for traffic.
            matrix[np.stack([e[0].status for e in filled], axis=1) == Status.UNSUPPORTED] = np.nan
            columns = [as_column(name, row) for name, row in zip(self.names, matrix, strict=True)]
            when, source = np.array(indices), np.array([rows.max() for rows in sources])
        else:

            def joined(name: str, column: int, part: str) -> pl.Series:
                return as_column(name, np.concatenate([getattr(e[column], part) for e in filled]))

            columns = pl.concat(labels, how="vertical_relaxed").select(self.keys).get_columns()
            columns += [joined(name, n, "values") for n, name in enumerate(self.measures)]
            columns += [joined(name, *place) for name, place in self.added.items()]
            when, source = np.repeat(indices, [len(s) for s in sources]), np.concatenate(sources)
        rows = pl.Series(source)
        columns += [table[name].gather(rows.set(rows < 0, None)) for name in self.roles.others]
        columns.append(times.gather(when).alias(self.roles.time))
        return pl.DataFrame(columns)[[*self.columns, *self.added]]
