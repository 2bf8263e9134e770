"""After the fill: holding fills to a counter's known totals, and summing series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.models.runs import run_cells
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset, Measure, Spans
from netmend.status import Status


def hold_to_totals(estimate: Estimate, spans: Spans, unknown: np.ndarray | None) -> Estimate:
    """Scale the fills in each span to add up to its total.

    Inactive cells take no share, but a span with an `unknown` cell is left as it is.
    """
    lengths = spans.stop - spans.first
    cells = run_cells(spans.series * estimate.values.shape[1] + spans.first, lengths)
    span = np.repeat(np.arange(len(lengths)), lengths)
    values, lower, upper = (np.array(part, order="C") for part in estimate[:3])
    active = estimate.status.ravel()[cells] != Status.INACTIVE
    if unknown is not None:
        active &= (np.bincount(span, unknown.ravel()[cells]) == 0)[span]
    cells, span = cells[active], span[active]
    before, total = values.ravel()[cells], spans.total[span]
    # Where every fill is zero, the total is shared evenly.
    weights = np.where(np.bincount(span, before)[span] > 0, before, 1)
    after = total * weights / np.bincount(span, weights)[span]
    stretch = np.maximum(np.divide(after, before, out=np.ones_like(after), where=before > 0), 1)
    values.ravel()[cells] = after
    for bound in (lower.ravel(), upper.ravel()):
        bound[cells] = np.clip(after + (bound[cells] - before) * stretch, 0, total)
    return Estimate(values, lower, upper, estimate.status)


def group_series(dataset: Dataset, names: Sequence[str]) -> tuple[Dataset, np.ndarray]:
    """The labels of the sums over every key but `names`, and the sum that each series joins."""
    known = [mode.name.casefold() for mode in dataset.modes]
    if unknown := [name for name in names if name.casefold() not in known]:
        choices = listed([mode.name for mode in dataset.modes])
        raise NetmendError(f"cannot sum by {listed(unknown)}: the keys are {choices}")
    kept = list(dict.fromkeys(known.index(name.casefold()) for name in names))
    keys, group = np.unique(dataset.keys[:, kept], axis=0, return_inverse=True)
    return replace(dataset, keys=keys, modes=tuple(dataset.modes[i] for i in kept)), group.ravel()


def sum_groups(
    estimate: Estimate, group: np.ndarray, unknown: np.ndarray | None
) -> tuple[Measure, Estimate]:
    """Add up values and bounds. An inactive member counts as nothing, unless it is `unknown`.

    Members' errors may move together, so the bounds are added whole. A sum has the status of
    its least certain member.
    """
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    codes = np.where(estimate.status == Status.INACTIVE, -1, estimate.status.astype(np.int8))
    status = np.maximum.reduceat(codes[order], starts)
    empty = status < 0
    if unknown is not None:
        empty |= np.logical_or.reduceat(unknown[order], starts)
    values, lower, upper = (
        np.where(empty, np.nan, np.add.reduceat(np.nan_to_num(part[order]), starts, dtype=float))
        for part in estimate[:3]
    )
    status = np.where(empty, Status.INACTIVE, status).astype(np.uint8)
    measured = np.where(status <= Status.SUSPECT, values, np.nan)
    return Measure(measured), Estimate(values, lower, upper, status)
