"""Data whose labels are known, and whose cells have not been read."""

from collections.abc import Callable
from dataclasses import dataclass

from netmend.errors import NetmendError
from netmend.run.blocks.pieces import Shelf
from netmend.slots.dataset import Dataset


@dataclass(frozen=True)
class Source:
    """`outline` has the labels, and measures of no slots. `shelve` reads the cells.

    `rows` is the most cells that it can give. In a `table`, series have lifespans.
    """

    outline: Dataset
    rows: int
    table: bool
    shelve: Callable[[], Shelf]

    @property
    def series(self) -> int:
        return len(self.outline.keys)

    @property
    def slots(self) -> int:
        return len(self.outline.time.labels)


def needs_one_piece(what: str, remedy: str) -> NetmendError:
    """For input or an option that works only with all the data in memory."""
    return NetmendError(
        f"{what} cannot be handled block by block; {remedy}, or give a --memory that holds all "
        "the data, with no --scheduler"
    )
