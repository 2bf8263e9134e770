"""The memory that a job may take."""

import re
from dataclasses import dataclass
from numbers import Real

from netmend.errors import NetmendError

DEFAULT_BYTES = 4e9
LIBRARY_BYTES = 5e8  # Python, NumPy, Numba and Polars, and what their allocators hold back
PIECE_CELLS = 2_000_000  # rows read or written at once, where there is room
PIECE_BYTES = 200  # for each of them
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


@dataclass(frozen=True)
class Budget:
    """`total` bytes for one process, in which `tasks` run at once."""

    total: float
    tasks: int = 1

    @property
    def room(self) -> float:
        """The bytes left for one task's data."""
        return max(self.total - LIBRARY_BYTES, self.total / 2) / self.tasks

    @property
    def piece_cells(self) -> int:
        return int(max(min(self.room / PIECE_BYTES, PIECE_CELLS), 1000))

    def require(self, needed: float, what: str, remedy: str) -> None:
        """Refuse a task that needs more than `room`."""
        if needed > self.room:
            raise self.refusal(needed, what, remedy)

    def refusal(self, needed: float, what: str, remedy: str) -> NetmendError:
        data = needed * self.tasks
        # A little more, so that rounding never names too small a budget.
        enough = show_bytes(1.06 * min(data + LIBRARY_BYTES, 2 * data))
        return NetmendError(
            f"{what} needs {enough}, past the memory budget of {show_bytes(self.total)}; "
            f"pass --memory {enough}, or {remedy}"
        )


def parse_memory(memory: object) -> float:
    """Bytes in `4GB`, `512 MiB`, or a number."""
    found = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if isinstance(memory, Real):
        size = float(memory)
    else:
        size = (
            float(found[1]) * (1024 if found[3] else 1000) ** _POWERS[found[2] or ""]
            if found
            else 0
        )
    if not 1e5 <= size < float("inf"):
        raise NetmendError(f"memory must be a size such as 4GB or 500MB, not {memory!r}")
    return size


def show_bytes(size: float) -> str:
    power = min(max((len(str(int(size))) - 1) // 3, 1), 4)
    return f"{float(f'{size / 1000**power:.2g}'):g}{'kMGT'[power - 1]}B"
