"""Fill matrices of series × time in one piece."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from netmend.models.batch.apply import apply
from netmend.models.batch.panels import Whole
from netmend.models.batch.period import find_period
from netmend.models.batch.plan import learn
from netmend.models.batch.suspects import Screen
from netmend.models.batch.units import Units
from netmend.models.error_table import ErrorTable
from netmend.models.result import Estimate, HeldOut, Method
from netmend.models.settings import Settings


@dataclass(frozen=True)
class Recovery:
    estimate: Estimate
    method: Method
    errors: ErrorTable
    held_out: HeldOut


def recover_columns(
    columns: Sequence[np.ndarray],
    keys: np.ndarray,
    settings: Settings,
    inactive: Sequence[np.ndarray | None],
) -> list[Recovery]:
    """Fill value columns together: float arrays of shape (series, slots), with NaN for missing.

    `keys`, of shape (series, modes), holds each series' index in each mode but time. Where the
    first two modes name the same nodes they share one numbering, so that (j, i) mirrors (i, j).
    Missing cells where a column's `inactive` (series, slots) is true stay empty. Each result has
    the float type of its column, which is not changed.
    """
    units = Units.joined([Units.of(column) for column in columns])
    measured = units.panel(columns, keys)
    firsts = range(0, len(measured.keys), len(keys))
    screen = Screen.joined(
        [Screen.of(measured.rows(slice(n, n + len(keys)), keys)) for n in firsts]
    )
    screened = screen(measured)
    settings = replace(settings, period=settings.period or find_period(screened.sound))
    wanted = [to_fill(columns, inactive)]
    plan, findings = learn(Whole(screened.sound), wanted, keys, units, screen, settings)
    filled = apply(plan, screened, columns, inactive)
    return [Recovery(each, *found) for each, found in zip(filled, findings, strict=True)]


def recover(
    observed: np.ndarray, keys: np.ndarray, settings: Settings, inactive: np.ndarray | None = None
) -> Recovery:
    """`recover_columns` for one column."""
    return recover_columns([observed], keys, settings, [inactive])[0]


def to_fill(columns: Sequence[np.ndarray], inactive: Sequence[np.ndarray | None]) -> np.ndarray:
    """The packed mask of the cells to fill, with the columns' series following one another."""
    pairs = zip(columns, inactive, strict=True)
    return np.packbits([np.isnan(x) if idle is None else np.isnan(x) & ~idle for x, idle in pairs])
