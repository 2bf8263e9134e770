"""What the first rows show about how dates and numbers are written, kept for later rows.

A piece of a table may be too small to show it again.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import is_text
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import CHOICES, Reading
from netmend.parsing.stamps import parse_stamps


def pinned(reading: Reading, table: pl.DataFrame, time: str, values: list[str]) -> Reading:
    times = table.select(time).unique(maintain_order=True)
    commas = [
        n
        for n in values[:50]
        if is_text(table[n]) and table[n].cast(pl.String).str.contains(",", literal=True).any()
    ]
    if is_text(times[time]) and not times[time].cast(pl.String).str.contains(r"^\s*\d{4}").all():
        reading = _pin(reading, "date_order", lambda own: parse_stamps(times, time, own).ticks)
    if commas:
        reading = _pin(
            reading, "decimal", lambda own: parse_numbers(table, commas[0], own.decimal).floats
        )
    return reading


def _pin(reading: Reading, option: str, parse: Callable[[Reading], np.ndarray]) -> Reading:
    """The first choice for `option` that reads the rows as they are read without it."""
    if getattr(reading, option) is None:
        found = parse(reading)
        for choice in CHOICES[option]:
            with suppress(NetmendError):
                chosen = replace(reading, **{option: choice})  # type: ignore[arg-type]
                if np.array_equal(parse(chosen), found, equal_nan=True):
                    return chosen
    return reading
