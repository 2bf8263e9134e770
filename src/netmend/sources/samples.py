"""A table's rows as samples, whether it is a whole file, a block of one or a piece of a stream."""

from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, locate
from netmend.parsing.numbers import Numbers, has_units, parse_numbers
from netmend.parsing.options import Reading
from netmend.slots.samples import Samples, as_integers
from netmend.sources.roles import Roles, resolve, speed_column, uptime_column

WIDE = "value"  # The one measure of a wide table.


def known_columns(table: pl.DataFrame, roles: Roles, reading: Reading) -> dict[str, str]:
    """The columns that say how to read the values, by their name in `Samples.known`."""
    found = {}
    if reading.counter:
        found = {
            "uptime": uptime_column(roles.others),
            "speed": (speed_column(roles.others) or [None])[0],
        }
    for kind in ("uptime", "minimum", "maximum"):
        if name := getattr(reading, kind):
            (found[kind],) = resolve(name, data_columns(table))
    if reading.counter and found.get("maximum") == found["speed"]:
        found.pop("maximum", None)  # A counter keeps to its speed anyway, in the right unit.
    return {kind: name for kind, name in found.items() if name}


def long_samples(
    table: pl.DataFrame, roles: Roles, series: np.ndarray, ticks: np.ndarray, reading: Reading
) -> Samples:
    columns = {name: parse_numbers(table, name, reading.decimal) for name in roles.values}
    return Samples(series, ticks, columns, _known(table, roles, reading), partial(locate, table))


def wide_samples(table: pl.DataFrame, roles: Roles, ticks: np.ndarray, reading: Reading) -> Samples:
    """Series s is the column `roles.values[s]`."""
    columns = [parse_numbers(table, name, reading.decimal) for name in roles.values]
    floats, exact = np.stack([own.floats for own in columns]), None
    if wholes := [own.exact for own in columns if own.exact is not None]:
        kind = np.int64 if any(whole.min() < 0 for whole in wholes) else np.uint64
        exact = np.stack([as_integers(own, kind) for own in columns])
    known = {kind: np.tile(own, len(floats)) for kind, own in _known(table, roles, reading).items()}
    series, numbers = _stacked(floats, exact)
    return Samples(
        series, np.tile(ticks, len(floats)), numbers, known, lambda n: locate(table, n % len(table))
    )


def matrix_samples(floats: np.ndarray, exact: np.ndarray | None, ticks: np.ndarray) -> Samples:
    """From series × times."""
    series, numbers = _stacked(floats, exact)
    place = "position {0[1]} of series {0[0]}".format
    return Samples(
        series, np.tile(ticks, len(floats)), numbers, {}, lambda n: place(divmod(n, len(ticks)))
    )


def _stacked(floats: np.ndarray, exact: np.ndarray | None) -> tuple[np.ndarray, dict[str, Numbers]]:
    series = np.repeat(np.arange(len(floats), dtype=np.int32), floats.shape[1])
    return series, {WIDE: Numbers(floats.ravel(), None if exact is None else exact.ravel())}


def _known(table: pl.DataFrame, roles: Roles, reading: Reading) -> dict[str, np.ndarray]:
    known = {}
    for kind, name in known_columns(table, roles, reading).items():
        # A column that was found by its name alone may be prose, as in "3 days, 2:10".
        known[kind] = np.full(len(table), np.nan)
        with suppress(*() if getattr(reading, kind, None) else (NetmendError,)):
            known[kind] = parse_numbers(table, name, reading.decimal).floats.astype(float)
            if kind == "speed" and not has_units(table[name]) and (speed := speed_column([name])):
                known[kind] *= speed[1]
    return known
