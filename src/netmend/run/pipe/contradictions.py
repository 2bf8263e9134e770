"""Signs in later rows that the first ones gave a stream the wrong schema."""

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, data_columns, locate
from netmend.parsing.durations import show_duration
from netmend.parsing.options import listed
from netmend.run.pipe.schema import Schema

MOST_BARREN = 24  # polls in a row from which no increase came


class Contradiction(NetmendError):
    """Rows do not fit the schema. While that is open, they revise it instead."""


def fitted(table: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The rows in the schema's columns. A JSON record may leave out a value, but add none."""
    roles, columns, given = schema.roles, schema.columns, set(table.columns)
    if table.columns == [*columns, LINE]:
        return table
    if lacking := [name for name in (roles.time, *roles.keys) if name not in given]:
        raise NetmendError(f"the rows lack the columns {listed(lacking)} of the stream")
    new = [name for name in sorted(set(data_columns(table)) - set(columns)) if table[name].count()]
    if new and schema.reading.values is None:
        raise Contradiction(
            f"{locate(table, table[new[0]].is_not_null().arg_max() or 0)}: the field "
            f"{new[0]!r} was not in the first rows; start anew, naming all in --values"
        )
    absent = (pl.lit(None).alias(name) for name in columns if name not in given)
    return table.with_columns(absent)[[*columns, LINE]]


def check_repeats(
    table: pl.DataFrame, pairs: np.ndarray, waits: np.ndarray, schema: Schema
) -> None:
    """`pairs`, of shape (2, n), are rows that share a series and a slot, `waits` ticks apart."""
    (early, late), grid, reading = pairs, schema.grid, schema.reading
    for name in schema.roles.others if reading.keys is None else ():
        differs = table[name][early].ne_missing(table[name][late]).to_numpy()
        if (clash := differs & (4 * waits < grid.poll)).any():
            raise Contradiction(
                f"{locate(table, late[clash.argmax()])}: {name!r} tells series apart, as it did "
                "not in the first rows; start anew, naming it in --keys"
            )
    finer = (4 * waits >= grid.step) & (schema.exact | (waits < 0.55 * grid.step))
    if reading.step is None and not schema.slotter.counters and finer.any():
        raise Contradiction(
            f"{locate(table, late[finer.argmax()])}: rows come more often than every "
            f"{show_duration(grid.step)}, as the first did; set the slots with --step"
        )


def check_pace(barren: int, schema: Schema) -> None:
    """Counters polled less often than once a slot would leave every slot unmeasured."""
    if barren > MOST_BARREN:
        raise Contradiction(
            f"the counters no longer come every {show_duration(schema.grid.step)}; start anew, "
            "with a longer --step"
        )
