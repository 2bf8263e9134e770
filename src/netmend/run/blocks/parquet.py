"""A Parquet table as a source. Its rows may come in any order."""

from functools import partial

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.options import Reading
from netmend.parsing.stamps import parse_stamps
from netmend.run.blocks.lookup import UNKNOWN
from netmend.run.blocks.pieces import Piece
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.run.blocks.source import Shelved, Source
from netmend.run.blocks.survey import Codebook, survey
from netmend.sources.samples import long_samples, wide_samples


def parquet_source(scan: Scan, reading: Reading, runner: Runner, carry: bool) -> Source:
    book = survey(scan, reading, runner, carry)
    width = len(book.roles.values) if book.roles.wide else 1
    load = partial(_load, scan.batches(runner.budget.piece_cells // width + 1), book, runner)
    return Source(book.slotting.outline, scan.rows * width, True, load, book.slotting.extras)


def _load(batches: list[Batch], book: Codebook, runner: Runner, with_facts: bool) -> Shelved:
    shared = [runner.share(book)] * len(batches)
    return book.slotting.shelve(runner, runner.derive(_piece, batches, shared), with_facts)


def _piece(batch: Batch, book: Codebook) -> Piece:
    table, roles, slotting = batch.read(), book.roles, book.slotting
    series = None if book.series is None else book.series(table)
    ticks = slotting.slotter.grid.ticks_of(
        parse_stamps(table, roles.time, slotting.reading, series)
    )
    entries = [own.codes(table[own.column.name]) for own in slotting.extras]
    if series is None:
        entries = [np.tile(own, len(roles.values)) for own in entries]
        return slotting.packed(wide_samples(table, roles, ticks, slotting.reading), entries)
    if series.min() == UNKNOWN:
        raise NetmendError(
            f"{locate(table, int(series.argmin()))} has changed since it was first read"
        )
    return slotting.packed(long_samples(table, roles, series, ticks, slotting.reading), entries)
