"""A long Parquet table as a source. Its rows may come in any order."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.numbers import Numbers, parse_numbers
from netmend.parsing.options import Reading
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.run.blocks.source import Source, needs_one_piece
from netmend.run.blocks.survey import Codebook, survey
from netmend.slots.measures import one_for_each_cell


def parquet_source(scan: Scan, reading: Reading, runner: Runner, carry: bool) -> Source:
    outline, book = survey(scan, reading, runner, carry)
    return Source(outline, scan.rows, True, partial(_shelve, scan, book, runner))


def _shelve(scan: Scan, book: Codebook, runner: Runner) -> Shelf:
    batches, shared = scan.batches(runner.budget.piece_cells), runner.share(book)
    pieces = runner.derive(_piece_of_batch, batches, [shared] * len(batches))
    return Shelf.of(runner, pieces, len(book.placement.axis.labels)).regrouped(_merged, shared)


def _piece_of_batch(batch: Batch, book: Codebook) -> Piece:
    """A last column says which stamp each row has, for rows that turn out to share a slot."""
    table, columns = batch.read(), []
    for name in book.roles.values:
        numbers = parse_numbers(table, name, book.reading.decimal)
        if numbers.exact is not None:
            raise needs_one_piece(f"a whole number past 2^53 in {name!r}", "save it as floats")
        columns.append(numbers.floats)
    stamps = book.stamps(table)
    slots = book.placement.slots.astype(np.int32)[stamps]
    return Piece(slots, book.series(table), (*columns, stamps)).in_order()


def _merged(pieces: list[Piece], book: Codebook) -> Piece:
    """One value for each cell, by the rule that holds in memory."""
    slots, series, (*columns, stamps) = piece = Piece.joined(pieces)
    placement, length = book.placement, len(book.placement.axis.labels)
    if not len(piece.repeats(length)):
        return Piece(slots, series, tuple(columns)).in_order()
    cells = series.astype(np.int64) * length + slots
    distinct = np.unique(cells)
    codes = replace(placement.stamps, codes=placement.stamps.codes[stamps])
    placement = replace(placement, table=pl.DataFrame(), stamps=codes)
    merged = tuple(np.full(len(distinct), np.nan, column.dtype) for column in columns)
    for name, column, result in zip(book.roles.values, columns, merged, strict=True):
        try:
            at, numbers = one_for_each_cell(
                name, Numbers(column), cells, placement, book.reading.repeats
            )
        except NetmendError as error:
            # The rows' numbers are lost by now, so the message names their times instead.
            early, late = (placement.axis.labels[int(slot)] for slot in (slots.min(), slots.max()))
            fault = str(error).partition(" give ")[2]
            raise NetmendError(f"rows from {early} to {late} give {fault}") from error
        result[np.searchsorted(distinct, at)] = numbers.floats
    series, slots = (part.astype(np.int32) for part in np.divmod(distinct, length))
    return Piece(slots, series, merged).in_order()
