"""Any input as the engine's blocks: in memory, on disk, or on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from netmend.api.in_blocks import Means, may_need_blocks, open_source
from netmend.api.labelled_model import Labels, labelled_tensor, labels_of
from netmend.blockwise.source import needs_one_piece
from netmend.blockwise.tensor import blocks_of_source, handed_over, one_piece_bytes
from netmend.cells import Cells, as_tensor
from netmend.cp.blocks import Blocks, blocks_of
from netmend.tables.options import Reading

Tensor = tuple[Blocks, Labels | None]


@contextmanager
def blocks_for(data: Any, reading: Reading | None, means: Means, rank: int) -> Iterator[Tensor]:
    """The blocks last as long as the context. With no `reading` there are no labels."""
    options = reading or Reading()
    if not may_need_blocks(data, options, means):
        yield _in_memory(data, reading)
        return
    with means.runner(threaded=True) as runner:
        if means.client is not None and not may_need_blocks(data, options, Means(None, None)):
            blocks, labels = _in_memory(data, reading)
            yield handed_over(blocks, runner), labels
            return
        room = means.room(runner)
        source = open_source(data, options, means, runner, room, carry=False)
        if source is None or one_piece_bytes(source) <= room:
            yield _in_memory(data, reading)
            return
        if options.absent == "zero":
            raise needs_one_piece("--absent zero in a model", "save the zeros as rows")
        labels = None if reading is None else labels_of(source.outline)
        yield blocks_of_source(source, runner, rank), labels


def _in_memory(data: Any, reading: Reading | None) -> Tensor:
    data, labels = (data, None) if reading is None else labelled_tensor(data, reading)
    return blocks_of(data if isinstance(data, Cells) else as_tensor(data)), labels
