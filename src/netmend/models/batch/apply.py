"""Fill a stretch of time by a plan."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from netmend import progress
from netmend.compute.threads import serial_blas, thread_map
from netmend.models.batch.blend import Guess
from netmend.models.batch.evidence import TILE, Evidence
from netmend.models.batch.panel import Spots, spots_where
from netmend.models.batch.plan import Plan
from netmend.models.batch.suspects import Screened, Surges, surprising
from netmend.models.batch.unseen import Others, unsupported
from netmend.models.result import Estimate
from netmend.status import Status

TASK_CELLS = 200_000


def apply(
    plan: Plan,
    block: Screened,
    columns: Sequence[np.ndarray],
    inactive: Sequence[np.ndarray | None],
) -> list[Estimate]:
    """Fill the value columns, each of shape (series, slots).

    `block` has their cells. The sound ones may come with a `Context`, which only informs.
    """
    with serial_blas():
        evidence = Evidence(block.sound, plan.models)
        surprises = surprising(evidence, plan.blend)
        surprises = surprises._replace(slots=surprises.slots - block.lead)
        suspects = block.measured.spots.pick(block.corrupt), surprises
        return [
            _fill_column(plan, block, evidence, suspects, number, *column)
            for number, column in enumerate(zip(columns, inactive, strict=True))
        ]


def _fill_column(
    plan: Plan,
    block: Screened,
    evidence: Evidence,
    suspects: Sequence[Spots],
    number: int,
    observed: np.ndarray,
    inactive: np.ndarray | None,
) -> Estimate:
    values = np.array(observed, order="C")
    (height, width), wanted = values.shape, np.isnan(values)
    rows = slice(number * height, (number + 1) * height)
    status = wanted * np.uint8(Status.FILLED)
    if inactive is not None:
        status[wanted & inactive] = Status.INACTIVE
        wanted &= ~inactive
    outputs = (values, values.copy(), values.copy())

    def fill(series: np.ndarray, guess_at: Callable[[Spots], Guess]) -> None:
        def task(area: tuple[slice, slice]) -> None:
            spots = spots_where(wanted[area] & series[area[0], None], area[0].start, area[1].start)
            for at in range(0, len(spots.slots), TILE):
                tile = spots.pick(slice(at, at + TILE))
                places = tile.series.astype(np.int64) * width + tile.slots
                tile = Spots(tile.series + rows.start, tile.slots + block.lead)
                guessed = plan.units.restore(np.array(guess_at(tile)[:3]), tile.series)
                for output, numbers in zip(outputs, guessed, strict=True):
                    output.ravel()[places] = numbers

        areas = list(_areas(height, width))
        for done, _ in enumerate(thread_map(task, areas), 1):
            progress.advance("filling", done, len(areas))

    known, surges = plan.models.standard.known[rows], Surges(block)
    fill(known, lambda spots: surges.follow(spots, plan.blend(evidence.clues(spots), spots.series)))
    if (unseen := plan.unseen[number]) and wanted[~known].any():
        panel = block.sound.rows(rows, plan.keys)
        others = Others(panel, unseen.floor < 0, unseen.tensor(panel, plan.blend.settings.seed))
        fill(
            ~known,
            lambda spots: unseen(others.candidates(Spots(spots.series - rows.start, spots.slots))),
        )
        status[wanted & unsupported(panel, known)[:, None]] = Status.UNSUPPORTED
    for series, slots in suspects:
        own = (rows.start <= series) & (series < rows.stop) & (slots >= 0) & (slots < width)
        places = (series[own] - rows.start).astype(np.int64) * width + slots[own]
        status.ravel()[places[status.take(places) == Status.MEASURED]] = Status.SUSPECT
    return Estimate(*outputs, status)


def _areas(series: int, slots: int) -> Iterator[tuple[slice, slice]]:
    size = min(TASK_CELLS, series * slots // 4 + 1)
    height, width = max(size // slots, 1), min(size, slots)
    for top in range(0, series, height):
        for left in range(0, slots, width):
            yield slice(top, top + height), slice(left, left + width)
