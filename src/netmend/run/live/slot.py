"""One slot of a stream, taken apart into names and values, and the form that it came in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from netmend.run.live.names import Names


@dataclass(frozen=True)
class Form:
    """How a slot was given, so that results can be given in the same way.

    `kind` is array, masked, dict, series, xarray, pandas or polars. `keys` names the modes.
    """

    kind: str
    keys: tuple[Any, ...] = ()
    time: str = "time"
    columns: tuple[str, ...] = ()
    wide: bool = False
    index: tuple[str, ...] = ()  # The columns that pandas had in its index.


class Slot(NamedTuple):
    """`values` has one column for each of `measures`. An array has no names and keeps its shape."""

    form: Form
    names: Names | None
    values: np.ndarray
    measures: tuple[str, ...] | None = None
    time: Any = None
    stamp: Any = None  # A table's time, as a column of one row.
