"""Any input as the engine's blocks: in memory, on disk, or on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from netmend.api.labelled_model import Labels, labelled_tensor, labels_of
from netmend.api.resources import Resources, may_need_blocks, open_source
from netmend.cells import Cells, as_tensor
from netmend.models.cp.blocks import Blocks, blocks_of
from netmend.parsing.options import Reading
from netmend.run.blocks.tensor import blocks_of_source, handed_over, one_piece_bytes

Tensor = tuple[Blocks, Labels | None]


@contextmanager
def blocks_for(
    data: Any, reading: Reading | None, resources: Resources, rank: int
) -> Iterator[Tensor]:
    """The blocks last as long as the context. With no `reading` there are no labels."""
    options = reading or Reading()
    if not may_need_blocks(data, options, resources):
        yield _in_memory(data, reading)
        return
    with resources.runner(threaded=True) as runner:
        if resources.client is not None and not may_need_blocks(
            data, options, Resources(None, None)
        ):
            blocks, labels = _in_memory(data, reading)
            yield handed_over(blocks, runner), labels
            return
        room = resources.room(runner)
        source = open_source(data, options, resources, runner, room, carry=False)
        if source is None or one_piece_bytes(source) <= room:
            yield _in_memory(data, reading)
            return
        labels = None if reading is None else labels_of(source.outline)
        blocks = blocks_of_source(source, runner, rank, zeros=options.absent == "zero")
        if labels is not None:
            time = source.outline.time.name
            labels[time] = labels[time][: blocks.shape[-1]]
        yield blocks, labels


def _in_memory(data: Any, reading: Reading | None) -> Tensor:
    data, labels = (data, None) if reading is None else labelled_tensor(data, reading)
    return blocks_of(data if isinstance(data, Cells) else as_tensor(data)), labels
