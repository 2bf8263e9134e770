"""`netmend.fill`, block by block."""

from typing import Any

from netmend.api.filled import Filled
from netmend.api.resources import Resources, open_source
from netmend.errors import NetmendError
from netmend.run.blocks.filling import fill_source
from netmend.run.blocks.output import Destination, check_output, is_folder
from netmend.run.blocks.sizes import one_piece_bytes
from netmend.run.order import Order, Outcome
from netmend.sinks.summary import summarise
from netmend.storage import PathLike


class Written(Filled):
    """A result whose cells are in a file. Percentiles fill the blocks again, and keep them."""

    def _cells(self) -> Any:
        raise NetmendError(
            "a fill made block by block keeps only its summary; read the cells from its output, "
            "or pass keep=True"
        )


def fill_if_too_large(
    data: Any, order: Order, resources: Resources, out: PathLike | None, long: bool, keep: bool
) -> Filled | None:
    """None, if the data is to be filled in one piece."""
    remedy, reading = "name an output with -o", order.finishing.reading
    if out is None and not keep and resources.client is not None:
        raise NetmendError(f"a cluster fills block by block into files; {remedy}")
    with resources.runner(threaded=False) as runner:
        room = 0 if out is not None and is_folder(out) else resources.room(runner)
        source = open_source(data, reading, resources, runner, room, carry=True)
        if source is None or (needed := one_piece_bytes(source, out is not None)) <= room:
            return None
        if out is not None:
            check_output(out)
        elif not keep:
            what = f"filling {source.series:,} series over {source.slots:,} slots in one piece"
            raise runner.budget.refusal(needed, what, f"{remedy} to fill block by block")
        outcome, counts = fill_source(source, runner, order, Destination(out, long, keep))

    def again() -> Outcome:
        with resources.runner(threaded=False) as runner:
            source = open_source(data, reading, resources, runner, 0, carry=True)
            assert source is not None
            return fill_source(source, runner, order.for_ranking(), Destination(None, keep=True))[0]

    filled = (
        Filled.of(outcome, again)
        if keep
        else Written.of(outcome._replace(fit_to_rank=False), again)
    )
    filled.summary = summarise(
        outcome.mended, outcome.settings, outcome.methods, outcome.members, counts
    )
    return filled
