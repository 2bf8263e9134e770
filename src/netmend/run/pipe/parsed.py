"""A piece of `netmend stream`'s input, parsed once and handed out a slot at a time."""

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.durations import show_duration
from netmend.parsing.options import Reading
from netmend.parsing.stamps import parse_stamps
from netmend.run.live.names import Names, numbered, picked
from netmend.run.live.tables import names_of, values_of
from netmend.run.pipe.gather import Closed, Plan


class Parsed:
    def __init__(self, table: pl.DataFrame, plan: Plan, reading: Reading) -> None:
        self.table, self.plan, self.reading = table, plan, reading
        self.stamps = parse_stamps(table, plan.roles.time, reading)
        self.values = values_of(table, plan.roles, reading)
        self.names = [] if plan.roles.wide else names_of(table, plan.roles, coded=True)

    def of(self, slot: Closed) -> tuple[Names, np.ndarray, np.ndarray]:
        """A slot's names and values, and the row that each is from."""
        rows, roles, values = slot.rows, self.plan.roles, self.values[slot.rows]
        names: Names
        if roles.wide:
            names, values = roles.values * len(rows), values.reshape(-1, 1)
            rows = np.repeat(rows, len(roles.values))
        else:
            names = picked(self.names, rows)
        if len(rows) and (series := numbered(names)).max() + 1 < len(rows):
            values = self._combined(series, values, rows)
        return names, values, rows

    def times(self, slots: list[int]) -> pl.Series:
        """The slots' times: as the input wrote them, or else in its manner."""
        ticks, given = self.plan.origin + self.plan.step * np.array(slots), self.stamps.given
        spelled = self.stamps.spell(ticks)
        known = {tick: len(ticks) + n for n, tick in enumerate(self.stamps.ticks.tolist())}
        both = pl.concat([spelled, given.cast(spelled.dtype).alias(spelled.name)])
        return both.gather([known.get(tick, n) for n, tick in enumerate(ticks.tolist())])

    def _combined(self, series: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give each repeat its series' combined value. The stream keeps the last, and counts."""
        if self.reading.step is None and self.reading.repeats is None:
            self._refuse_finer_rows(series, rows)
        how = self.reading.repeats or ("mean" if self.plan.binned else "last")
        if how == "last":
            return values
        combine = getattr(pl.all().fill_nan(None), how)().over(pl.Series(series))
        combined = pl.DataFrame(values, orient="row").select(combine).to_numpy()
        return np.where(np.isnan(values), np.nan, combined)

    def _refuse_finer_rows(self, series: np.ndarray, rows: np.ndarray) -> None:
        """The step was inferred from the first rows, which may have skipped slots."""
        ticks = self.stamps.ticks[self.stamps.codes[rows]]
        first = ticks[np.unique(series, return_index=True)[1]][series]
        if (apart := 4 * np.abs(ticks - first) >= self.plan.step).any():
            raise NetmendError(
                f"{locate(self.table, rows[apart.argmax()])}: rows come more often than every "
                f"{show_duration(self.plan.step)}, as the first did; set the slots with --step"
            )
