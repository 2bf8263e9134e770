"""A fill's percentiles, over the slots that were asked for."""

import numpy as np

from netmend.errors import NetmendError
from netmend.models.percentiles import Direction, percentiles
from netmend.models.result import Estimate
from netmend.parsing.options import Names, as_names, listed
from netmend.run.order import Outcome
from netmend.slots.dataset import Dataset
from netmend.slots.directions import Sides, pair_directions
from netmend.slots.sums import group_series


def percentile_table(
    outcome: Outcome, q: float, max_of: Names | None
) -> tuple[Dataset, dict[str, np.ndarray]]:
    """The rows' labels, and the columns. Sums are taken in each direction, and then the larger."""
    dataset, estimates = outcome.unsummed.dataset, outcome.unsummed.estimates
    bills: dict[str, Sides] = {name: [(name, np.arange(len(dataset.keys)))] for name in estimates}
    if max_of is not None:
        dataset, sides = pair_directions(dataset, as_names(max_of))
        bills = {"": sides}
    group = np.arange(len(dataset.keys))
    if outcome.sum_by is not None:
        left = {mode.name.casefold() for mode in dataset.modes}
        kept = [key for key in as_names(outcome.sum_by) if key.casefold() in left]
        dataset, group = group_series(dataset, kept)
    columns: dict[str, np.ndarray] = {}
    units = {name: _unit(dataset, sides) for name, sides in bills.items()}
    for name, sides in bills.items():
        directions = [
            _direction(outcome, column, np.where(rows < 0, -1, group[rows]), len(dataset.keys))
            for column, rows in sides
        ]
        found = percentiles(directions, len(dataset.keys), outcome.settings, q)
        prefix = f"{name}_" if len(bills) > 1 else ""
        columns |= {prefix + part: numbers for part, numbers in found._asdict().items()}
    shared = len(set(units.values())) == 1
    for name, unit in units.items():
        if unit is not None:
            columns["unit" if shared else f"{name}_unit"] = np.full(len(dataset.keys), unit)
    return dataset, columns


def _direction(outcome: Outcome, column: str, rows: np.ndarray, count: int) -> Direction:
    parts = (part[:, outcome.ranked :] for part in outcome.unsummed.estimates[column])
    off_grid = np.zeros(count)
    if (own := outcome.members.measures[column].off_grid) is not None:
        np.maximum.at(off_grid, rows[rows >= 0], own[rows >= 0])
    measure, errors = outcome.unsummed.dataset.measures[column], outcome.errors[column]
    limits = np.repeat([[errors.floor], [np.inf]], len(rows), axis=1)
    if measure.minimum is not None:
        limits[0] = np.fmax(limits[0], measure.minimum.min(axis=1))
    if measure.maximum is not None:
        limits[1] = np.fmin(limits[1], measure.maximum.max(axis=1))
    return Direction(Estimate(*parts), errors, rows, off_grid, limits)


def _unit(dataset: Dataset, sides: Sides) -> str | None:
    names = [name for name, _ in sides]
    if len(units := {dataset.measures[name].unit for name in names}) > 1:
        raise NetmendError(f"--max-of cannot compare {listed(names)}, which differ in unit")
    return units.pop()
