"""Data whose labels are known, and whose cells have not been read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from netmend.cells import Cells
from netmend.errors import NetmendError
from netmend.run.blocks.pieces import Shelf
from netmend.slots.dataset import Dataset


class Shelved(NamedTuple):
    """The cells, and what else is known of each value column, if it was slotted.

    Slotting shows which slot is the last, so `slots` may be one less than the outline's.
    """

    cells: Shelf
    slots: int
    facts: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Source:
    """`outline` has the labels, and measures of no slots. It can give `rows` cells at most.

    `load` reads the cells, with their facts if asked. In a `table`, series have lifespans.
    `extras` are as in `Slotting`.
    """

    outline: Dataset
    rows: int
    table: bool
    load: Callable[[bool], Shelved]
    extras: tuple[Any, ...] = ()

    @property
    def series(self) -> int:
        return len(self.outline.keys)

    @property
    def slots(self) -> int:
        return len(self.outline.time.labels)


def is_lazy(data: Any) -> bool:
    """Whether this is a Dask array, bare or in xarray."""
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | Cells) or (
        hasattr(data, "chunks") and hasattr(data, "ndim")
    )


def needs_one_piece(what: str, remedy: str) -> NetmendError:
    """For input or an option that works only with all the data in memory."""
    return NetmendError(
        f"{what} cannot be handled block by block; {remedy}, or give a --memory that holds all "
        "the data, with no --scheduler"
    )
