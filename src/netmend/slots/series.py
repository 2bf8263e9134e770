"""Key columns as modes, and each row's series."""

import numpy as np
import polars as pl

from netmend.cells import check_dense_size
from netmend.compute.distinct import distinct_rows
from netmend.errors import NetmendError
from netmend.parsing.columns import encode, encode_labels, in_natural_order, locate, positions
from netmend.slots.dataset import Mode


def index_series(
    table: pl.DataFrame, names: list[str], all_pairs: bool = False
) -> tuple[tuple[Mode, ...], np.ndarray, np.ndarray]:
    """The modes, each series' indices into them, and each row's series."""
    # The rows are passed over once; labels are then tidied for each series as it was written.
    raw = [encode(table[name]) for name in names]
    written, rows = distinct_rows([c for _, c in raw], [len(x) for x, _ in raw], len(table))
    encoded = [encode_labels(own.gather(at)) for (own, _), at in zip(raw, written.T, strict=True)]
    labels, codes = [pair[0] for pair in encoded], [pair[1] for pair in encoded]
    for name, own, code in zip(names[:2], labels, codes, strict=False):
        if own.dtype == pl.String and own[0] == "" and len(own) > 1:
            _refuse_rare_blanks(table, name, code[rows])
    if len(names) >= 2 and _same_nodes(labels[0], labels[1]):
        nodes = in_natural_order(pl.concat([labels[0], labels[1].alias(names[0])]).unique())
        for mode in (0, 1):
            labels[mode], codes[mode] = nodes, positions(labels[mode], nodes)[codes[mode]]
    lengths = [len(own) for own in labels]
    if all_pairs and names:
        check_dense_size((*lengths, 1))
        keys = np.indices(lengths).reshape(len(lengths), -1).T
        series = np.ravel_multi_index(codes, lengths)
    else:
        keys, series = distinct_rows(codes, lengths, len(written))
    return tuple(map(Mode, names, labels)), keys, series.astype(np.int32)[rows]


def _refuse_rare_blanks(table: pl.DataFrame, name: str, codes: np.ndarray) -> None:
    """A label may be blank throughout a series, but one blank cell would start a false series."""
    counts = np.bincount(codes)
    if 10 * counts[0] < np.median(counts):
        row = locate(table, int(codes.argmin()))
        raise NetmendError(
            f"{row}: column {name!r} is empty; fill it in, or delete a row of totals or units"
        )


def _same_nodes(first: pl.Series, second: pl.Series) -> bool:
    shared = len(set(first) & set(second))
    return first.dtype == second.dtype and 2 * shared >= max(len(first), len(second))
