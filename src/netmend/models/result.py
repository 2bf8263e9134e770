"""What a fill returns, before any labels go back on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """Arrays of one shape. `status` holds `Status` codes; inactive cells are NaN in the rest."""

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    status: np.ndarray


class HeldOut(NamedTuple):
    """Measured cells that a trial hid, and their fills by models that never saw them.

    Values are in the data's units. `weight` makes the cells stand for the real gaps. Cells of one
    `fold` were hidden together, and a cell may be in several folds.
    """

    series: np.ndarray
    slot: np.ndarray
    truth: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    weight: np.ndarray
    fold: np.ndarray


class Errors(NamedTuple):
    """Relative errors over missing cells: Σ|e| / Σ|x|, and ‖e‖ / ‖x‖."""

    l1: float
    l2: float


class SizeBand(NamedTuple):
    """The relative L1 error of the trial cells whose true value lies from `low` to `high`."""

    low: float
    high: float
    cells: int
    l1: float
    interpolation_l1: float


@dataclass(frozen=True)
class Accuracy:
    """The error to expect, measured on trial cells that the blend did not learn from."""

    expected: Errors
    interpolation: Errors
    coverage: float
    trial_cells: int
    by_size: tuple[SizeBand, ...]


class Tie(NamedTuple):
    """`series` moves with the series `relative` of value column `column`; all are numbers.

    `strength` is the correlation of their changes from slot to slot.
    """

    series: int
    column: int
    relative: int
    strength: float


@dataclass(frozen=True)
class Method:
    """How the fill was made. `accuracy` is None where the data is too small to measure it.

    It leaves out series that were never measured; `unseen_error` is their relative L1 error.
    `ties` names each series' closest relatives, in order of series and then of strength.
    """

    estimators: tuple[str, ...]
    period: int | None
    accuracy: Accuracy | None
    unseen_error: float | None = None
    ties: tuple[Tie, ...] = field(default=(), repr=False)
