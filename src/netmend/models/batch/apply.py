"""Fill a stretch of time by a plan."""

from collections.abc import Callable, Iterator

import numpy as np

from netmend import progress
from netmend.compute.threads import serial_blas, thread_map
from netmend.models.batch.blend import Guess
from netmend.models.batch.evidence import TILE, Evidence
from netmend.models.batch.panel import Spots, spots_where
from netmend.models.batch.plan import Plan
from netmend.models.batch.suspects import Screened, surprising
from netmend.models.batch.unseen import Others, unsupported
from netmend.models.result import Estimate
from netmend.status import Status

TASK_CELLS = 200_000


def apply(
    plan: Plan, block: Screened, observed: np.ndarray, inactive: np.ndarray | None
) -> tuple[Estimate, np.ndarray]:
    """Fill `observed`, of shape (the plan's series, slots). Also gives the means, for percentiles.

    `block` has its cells. The sound ones may come with a `Context`, which only informs.
    """
    first = block.measured.start - block.sound.start
    values = np.array(observed, order="C")
    wanted = np.isnan(values)
    status = wanted * np.uint8(Status.FILLED)
    if inactive is not None:
        status[wanted & inactive] = Status.INACTIVE
        wanted &= ~inactive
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
        surprises = surprising(evidence, plan.blend)
        surprises = surprises._replace(slots=surprises.slots - first)
        for spots in (block.measured.spots.pick(block.corrupt), surprises):
            series, slots = spots.pick((spots.slots >= 0) & (spots.slots < values.shape[1]))
            measured = status[series, slots] == Status.MEASURED
            status[series[measured], slots[measured]] = Status.SUSPECT
    return Estimate(*outputs[:3], status), means


def _areas(series: int, slots: int) -> Iterator[tuple[slice, slice]]:
    size = min(TASK_CELLS, series * slots // 4 + 1)
    height, width = max(size // slots, 1), min(size, slots)
    for top in range(0, series, height):
        for left in range(0, slots, width):
            yield slice(top, top + height), slice(left, left + width)
