"""Fill a stretch of time by a plan."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from netmend import progress
from netmend.compute.rows import Rows
from netmend.compute.threads import serial_blas, thread_map
from netmend.recovery.blend import Guess
from netmend.recovery.estimators.standard import Standard
from netmend.recovery.evidence import TILE, Evidence
from netmend.recovery.panel import Panel, Spots, panel_of, spots_where
from netmend.recovery.plan import Plan
from netmend.recovery.result import Estimate
from netmend.recovery.suspects import Screened, surprising
from netmend.recovery.unseen import Others, unsupported
from netmend.status import Status

TASK_CELLS = 200_000


def apply(
    plan: Plan, observed: np.ndarray, start: int, own: slice, inactive: np.ndarray | None = None
) -> Estimate:
    """Fill the slots `own` of a block, which begins at slot `start` of all time.

    `observed` and `inactive` have shape (the plan's series, slots); the slots outside `own` are
    margins, which only inform. The result covers `own`.
    """
    block = plan.screen(panel_of(observed, plan.keys, plan.scale, start))
    block = block._replace(sound=_anchored(block.sound, plan.standard))
    return estimate(plan, block, observed, own, inactive)[0]


def estimate(
    plan: Plan, block: Screened, observed: np.ndarray, own: slice, inactive: np.ndarray | None
) -> tuple[Estimate, np.ndarray]:
    """`apply`, to a block that is screened already. Also gives the means, for percentiles."""
    first, stop, _ = own.indices(observed.shape[1])
    values = np.array(observed[:, own], order="C")
    wanted = np.isnan(values)
    status = wanted * np.uint8(Status.FILLED)
    if inactive is not None:
        status[wanted & inactive[:, own]] = Status.INACTIVE
        wanted &= ~inactive[:, own]
    means = values if plan.blend.settings.expectile == 0.5 else values.copy()
    outputs = (values, values.copy(), values.copy(), means)

    def fill(series: np.ndarray, guess_at: Callable[[Spots], Guess]) -> None:
        def task(area: tuple[slice, slice]) -> None:
            rows, slots = area
            spots = spots_where(wanted[area] & series[rows, None], rows.start, first + slots.start)
            for at in range(0, len(spots.slots), TILE):
                tile = spots.pick(slice(at, at + TILE))
                places = tile.series.astype(np.int64) * values.shape[1] + tile.slots - first
                for output, guessed in zip(outputs, guess_at(tile), strict=True):
                    output.ravel()[places] = guessed.astype(output.dtype) * plan.scale

        areas = list(_areas(*values.shape))
        for done, _ in enumerate(thread_map(task, areas), 1):
            progress.advance("filling", done, len(areas))

    known, models = plan.standard.known, plan.models and plan.models.during(block.sound)
    with serial_blas():
        evidence = Evidence(
            block.sound, plan.standard, [*models.estimators.values()] if models else []
        )
        fill(known, lambda spots: plan.blend(evidence.clues(spots)))
        if (unseen := plan.unseen) and wanted[~known].any():
            others = Others(block.sound, plan.standard.signed, models.tensor if models else None)
            fill(~known, lambda spots: unseen(others.candidates(spots)))
            status[wanted & unsupported(block.sound, known)[:, None]] = Status.UNSUPPORTED
        for spots in (block.measured.spots.pick(block.corrupt), surprising(evidence, plan.blend)):
            series, slots = spots.pick((spots.slots >= first) & (spots.slots < stop))
            measured = status[series, slots - first] == Status.MEASURED
            status[series[measured], slots[measured] - first] = Status.SUSPECT
    return Estimate(*outputs[:3], status), means


def _areas(series: int, slots: int) -> Iterator[tuple[slice, slice]]:
    size = min(TASK_CELLS, series * slots // 4 + 1)
    height, width = max(size // slots, 1), min(size, slots)
    for top in range(0, series, height):
        for left in range(0, slots, width):
            yield slice(top, top + height), slice(left, left + width)


def _anchored(panel: Panel, standard: Standard) -> Panel:
    """Give each series that is known, but not measured in this block, its mean at the far edge."""
    absent = np.flatnonzero(standard.known & (panel.counts == 0))
    starts, slots, values = panel.cells
    added = np.searchsorted(absent, np.arange(len(starts)))
    slots, values = (
        np.insert(slots, starts[absent], 0),
        np.insert(values, starts[absent], standard.mean[absent]),
    )
    return replace(panel, cells=Rows(starts + added, slots, values))
