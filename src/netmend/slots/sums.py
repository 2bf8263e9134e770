"""Sums of series, taken after the fill so that a missing member leaves no dent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset
from netmend.status import Status


def group_series(dataset: Dataset, names: Sequence[str]) -> tuple[Dataset, np.ndarray]:
    """The labels of the sums over every key but `names`, and the sum that each series joins."""
    known = [mode.name.casefold() for mode in dataset.modes]
    if unknown := [name for name in names if name.casefold() not in known]:
        choices = listed([mode.name for mode in dataset.modes])
        raise NetmendError(f"cannot sum by {listed(unknown)}: the keys are {choices or 'none'}")
    kept = list(dict.fromkeys(known.index(name.casefold()) for name in names))
    keys, group = np.unique(dataset.keys[:, kept], axis=0, return_inverse=True)
    return replace(dataset, keys=keys, modes=tuple(dataset.modes[i] for i in kept)), group.ravel()


def sum_groups(
    estimate: Estimate,
    group: np.ndarray,
    unknown: np.ndarray | None,
    missed: np.ndarray | None = None,
) -> Estimate:
    """Add up values and bounds. An inactive member counts as nothing, unless it is `unknown`.

    Members' errors may move together, so the bounds are added whole. A sum has the status of
    its least certain member, and is unsupported where it has had to leave out a `missed` one.
    """
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    codes = np.where(estimate.status == Status.INACTIVE, -1, estimate.status.astype(np.int8))
    status = np.maximum.reduceat(codes[order], starts)
    empty = status < 0
    if missed is not None:
        status[np.logical_or.reduceat(missed[order], starts)] = Status.UNSUPPORTED
    if unknown is not None:
        empty |= np.logical_or.reduceat(unknown[order], starts)
    values, lower, upper = (
        np.where(empty, np.nan, np.add.reduceat(np.nan_to_num(part[order]), starts, dtype=float))
        for part in estimate[:3]
    )
    status = np.where(empty, Status.INACTIVE, status).astype(np.uint8)
    return Estimate(values, lower, upper, status)


def where_sums_are_known(
    estimate: Estimate, group: np.ndarray, unknown: np.ndarray | None
) -> Estimate:
    """The members, left empty wherever `sum_groups` would leave their sum so."""
    if unknown is None:
        return estimate
    empty = np.zeros((group.max() + 1, unknown.shape[1]), bool)
    np.logical_or.at(empty, group, unknown)
    values, lower, upper = (np.where(empty[group], np.nan, part) for part in estimate[:3])
    status = np.where(empty[group], Status.INACTIVE, estimate.status).astype(np.uint8)
    return Estimate(values, lower, upper, status)
