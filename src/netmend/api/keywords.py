"""The keywords behind `**options`, spelled out for `help()` and for editors.

`Reading` defines them, and `help()` shows its fields. Editors run no code and need the same names
as typed dictionaries, which a test holds to their originals.
"""

import inspect
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypedDict, TypeVar

from netmend.models.cp.losses import Loss
from netmend.parsing.options import Names, Reading
from netmend.slots.lengths import Length

Function = TypeVar("Function", bound=Callable[..., Any])


class ReadingOptions(TypedDict, total=False):
    """How to read a table. Whatever is left out is inferred.

    time: The column of timestamps.
    keys, values: The columns that name a series, and those to fill.
    step: The length of a slot, such as "5min". Finer data is binned.
    timezone: The zone of local timestamps, such as "Europe/Paris".
    date_order: How to read 03/04/2026: "dmy", "mdy" or "ymd".
    decimal: The decimal mark, "." or ",".
    repeats: How rows that share a slot combine: "mean", "sum", "max" or "last".
    counter: Whether the values are cumulative counters, or the columns that are.
    uptime: The column of the device's uptime, which shows its reboots.
    absent: What a row that is not there means: "missing" or "zero".
    all_pairs: Also fill pairs that never occur.
    extend: Also fill before and after a series' life.
    flows_by: Bin flow records by "as", "router", "prefix" or a length such as "/16".
    variable: A sheet, an array in an .npz or .mat file, or an RRD's "MAX".
    encoding: The text encoding.
    format: The input's format, where its name does not say.
    path_key: Whether each file holds series of its own, or all are parts of one table.
    """

    time: str | None
    keys: Names | None
    values: Names | None
    step: str | float | timedelta | None
    timezone: str | None
    date_order: str | None
    decimal: str | None
    repeats: str | None
    counter: bool | Names | None
    uptime: str | None
    absent: str | None
    all_pairs: bool
    extend: bool
    flows_by: str | None
    variable: str | None
    encoding: str
    format: str | None
    path_key: bool | None


class HistoryOptions(ReadingOptions, total=False):
    """With the settings of a `Stream`."""

    period: Length | None
    interval: float
    expectile: float
    half_life: float | None
    max_gap: Length | None
    every: str | float | timedelta | None
    minimum: Any
    maximum: Any
    seed: int
    rank: int | None
    loss: Loss | None
    solver: str | None


def reads_tables(*others: Callable[..., Any]) -> Callable[[Function], Function]:
    """Show the reading options in place of `**options`, after the keywords of `others`."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        shown = {n: p for n, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
        passed_on = [p for other in others for p in _parameters(other) if p.kind == p.KEYWORD_ONLY]
        passed_on += [p for p in _parameters(Reading) if p.name in ReadingOptions.__annotations__]
        for parameter in passed_on:
            shown.setdefault(parameter.name, parameter.replace(kind=parameter.KEYWORD_ONLY))
        vars(function)["__signature__"] = signature.replace(parameters=list(shown.values()))
        function.__doc__ = f"{inspect.getdoc(function)}\n\n{inspect.getdoc(ReadingOptions)}"
        return function

    return spell_out


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())
