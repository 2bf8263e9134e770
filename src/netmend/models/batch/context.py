"""Each series' nearest measurements on both sides of a panel, however far off they lie."""

from typing import NamedTuple

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.panel import Panel


class Context(NamedTuple):
    """The columns are slots of all time. Cells past `reach` slots away are moved in to there."""

    before: Rows
    after: Rows
    reach: int

    def around(self, panel: Panel) -> Panel:
        """The panel, lengthened at both ends to take these cells in."""
        (before, after, reach), start, stop = self, panel.start, panel.start + panel.slots
        early = np.maximum(before.columns, start - reach + _ranks(before))
        late = np.minimum(after.columns, stop + reach - 1 - _ranks_from_end(after))
        start, stop = int(early.min(initial=start)), int(late.max(initial=stop - 1)) + 1
        parts = before._replace(columns=early), _in_all_time(panel), after._replace(columns=late)
        cells = _joined(*parts)
        return Panel(cells._replace(columns=cells.columns - start), panel.keys, stop - start, start)


def last_cells(panel: Panel, earlier: Rows, count: int) -> Rows:
    """Each series' last `count` cells up to the panel's end, given those before its start."""
    cells = _joined(earlier, _in_all_time(panel))
    return cells.where(_ranks_from_end(cells) < count)


def first_cells(panel: Panel, later: Rows, count: int) -> Rows:
    """The same from the panel's start on, given those after its end."""
    cells = _joined(_in_all_time(panel), later)
    return cells.where(_ranks(cells) < count)


def _in_all_time(panel: Panel) -> Rows:
    return panel.cells._replace(columns=panel.cells.columns + panel.start)


def _joined(*parts: Rows) -> Rows:
    fields = zip(*((part.owners(), part.columns, part.values) for part in parts), strict=True)
    owners, columns, values = map(np.concatenate, fields)
    return Rows.of_cells(owners, columns, values, len(parts[0].lengths))


def _ranks(cells: Rows) -> np.ndarray:
    return np.arange(len(cells.values)) - cells.spread(cells.starts[:-1])


def _ranks_from_end(cells: Rows) -> np.ndarray:
    return cells.spread(cells.starts[1:] - 1) - np.arange(len(cells.values))
