"""The filled slots of `netmend stream`, collected and made into rows."""

from functools import partial

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.parsing.columns import as_column
from netmend.parsing.options import listed
from netmend.run.live.roster import Lineup
from netmend.run.pipe.gather import Plan
from netmend.sources.long import PARTS
from netmend.status import Status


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
        self.cells = 0
        self._slots: list[tuple[int, Lineup, list[Estimate], np.ndarray]] = []

    def add(self, time: int, lineup: Lineup, filled: list[Estimate], source: np.ndarray) -> None:
        """`time` indexes what `take` is given. `source` has each series' input row, or -1."""
        self._slots.append((time, lineup, filled, source))
        self.cells += len(source)

    def take(self, times: pl.Series, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of the slots so far, which are then let go."""
        indices, lineups, filled, sources = zip(*self._slots, strict=True)
        self._slots, self.cells = [], 0
        if self.wide:
            matrix = np.stack([estimates[0].values for estimates in filled], axis=1)
            # With no status beside it, a mere fallback would pass for traffic.
            matrix[np.stack([e[0].status for e in filled], axis=1) == Status.UNSUPPORTED] = np.nan
            columns = list(map(as_column, lineups[-1].names, matrix))
            when, source = np.array(indices), np.array([rows.max() for rows in sources])
        else:

            def joined(name: str, column: int, part: str) -> pl.Series:
                return as_column(name, np.concatenate([getattr(e[column], part) for e in filled]))

            labels = [each.once("labels", partial(self._labels, each)) for each in lineups]
            columns = pl.concat(labels, how="vertical_relaxed").select(self.keys).get_columns()
            columns += [joined(name, n, "values") for n, name in enumerate(self.measures)]
            columns += [joined(name, *place) for name, place in self.added.items()]
            when, source = np.repeat(indices, [len(s) for s in sources]), np.concatenate(sources)
        rows = pl.Series(source)
        columns += [table[name].gather(rows.set(rows < 0, None)) for name in self.roles.others]
        columns.append(times.gather(when).alias(self.roles.time))
        return pl.DataFrame(columns)[[*self.columns, *self.added]]

    def _labels(self, lineup: Lineup) -> pl.DataFrame:
        if len(self.keys) < 2:
            return pl.DataFrame({next(iter(self.keys), "series"): lineup.names}, strict=False)
        modes = zip(self.keys, lineup.nodes, lineup.coords.T, strict=True)
        return pl.DataFrame([pl.Series(key, own, strict=False)[at] for key, own, at in modes])
