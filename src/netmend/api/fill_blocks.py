"""`netmend.fill`, block by block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from netmend.api.filled import Filled
from netmend.api.resources import Resources, open_source
from netmend.errors import NetmendError
from netmend.models.settings import Settings
from netmend.parsing.options import Names, Reading
from netmend.run.blocks.filling import Order, Outcome, fill_source
from netmend.run.blocks.output import check_output, is_folder
from netmend.run.blocks.sizes import one_piece_bytes
from netmend.sinks.summary import ColumnSummary, summarise
from netmend.slots.dataset import Mended, TimeAxis
from netmend.status import WORDS
from netmend.storage import PathLike


class Written(Filled):
    """A result that has only its `summary`, since the cells are in a file."""

    def __init__(self, outcome: Outcome, settings: Settings, out: PathLike) -> None:
        outline, methods, counts = outcome
        columns = {
            name: ColumnSummary(dict(zip(WORDS, cells, strict=True)), method)
            for name, cells, method in zip(outline.measures, counts.tolist(), methods, strict=True)
        }
        self.summary = replace(summarise(Mended(outline, {}), settings, {}), columns=columns)
        self._out = out

    def __getattr__(self, name: str) -> Any:
        if name not in ("mended", "_quantiles"):
            raise AttributeError(name)
        raise NetmendError(
            f"a fill made block by block keeps only its summary; read the cells from {self._out}"
        )


def fill_if_too_large(
    data: Any,
    reading: Reading,
    resources: Resources,
    out: PathLike | None,
    timed: Callable[[TimeAxis], tuple[Settings, int | None]],
    exclude: Any,
    sum_by: Names | None,
) -> Written | None:
    """None, if the data is to be filled in one piece. `timed` gives the settings and `max_gap`."""
    remedy = "name an output (out=, or -o with no --long, --report or --percentile)"
    if out is None and resources.client is not None:
        raise NetmendError(f"a cluster fills block by block into files; {remedy}")
    with resources.runner(threaded=False) as runner:
        room = 0 if out is not None and is_folder(out) else resources.room(runner)
        source = open_source(data, reading, resources, runner, room, carry=True)
        if source is None or (needed := one_piece_bytes(source, out is not None)) <= room:
            return None
        if out is None:
            what = f"filling {source.series:,} series over {source.slots:,} slots in one piece"
            raise runner.budget.refusal(needed, what, f"{remedy} to fill block by block")
        check_output(out)
        settings, max_gap = timed(source.outline.time)
        exclude = list(exclude) if isinstance(exclude, Iterator) else exclude
        order = Order(settings, reading, max_gap, exclude, sum_by)
        return Written(fill_source(source, runner, order, out), settings, out)
