"""`netmend.Totals`: known sums of the data's series."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netmend.cells import as_floats
from netmend.errors import NetmendError


class Totals:
    """Known sums of series, such as SNMP totals or link loads. Pass them as `totals=`.

    Args:
        values: An array of shape (totals, slots) with NaN for missing, or of shape (totals,) for
            one slot of a stream. Or with labels: anything that `fill` takes.
        weights: For an array, each series' share in each total, of shape (totals, *series modes)
            or (totals, series). Dense, or a SciPy or pydata sparse array.
        names: For an array, what to call each total in the summary.
        paths, topology: For these totals alone, in place of those given to `fill`.
        **options: How to read the values, such as `values`, `counter` or `timezone`.
    """

    def __init__(
        self,
        values: Any,
        weights: Any = None,
        *,
        names: Sequence[Any] | None = None,
        paths: Any = None,
        topology: Any = None,
        **options: Any,
    ) -> None:
        if sum(way is not None for way in (weights, paths, topology)) > 1:
            raise NetmendError("give totals only one of weights, --paths and --topology")
        self.values, self.weights, self.names = values, weights, names
        self.paths, self.topology, self.options = paths, topology, options


def as_totals(totals: Any, paths: Any, topology: Any) -> list[Totals]:
    """What was passed as `totals=`, one for each source."""
    if paths is not None and topology is not None:
        raise NetmendError("give --paths or --topology, not both")
    given = [] if totals is None else totals if isinstance(totals, list | tuple) else [totals]
    if not given and (paths is not None or topology is not None):
        raise NetmendError("--paths and --topology route link loads; give those with --totals")
    return [each if isinstance(each, Totals) else Totals(each) for each in given]


def weight_entries(
    weights: Any, totals: int, modes: tuple[int, ...], keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The total, series and share of each weight that is not zero. `modes` has the data's lengths
    but time's, and `keys` each series' place in them."""
    if hasattr(weights, "tocoo") or (hasattr(weights, "fill_value") and hasattr(weights, "nnz")):
        sparse = weights.tocoo() if hasattr(weights, "tocoo") else weights.asformat("coo")
        shape, places, shares = sparse.shape, tuple(sparse.coords), _checked(sparse.data)
    else:
        dense = _checked(weights)
        shape, places = dense.shape, np.nonzero(np.atleast_1d(dense))
        shares = np.atleast_1d(dense)[places]
    if shape == (totals, *modes):
        flat, own = np.ravel_multi_index(places[1:], modes), np.ravel_multi_index(keys.T, modes)
        kept, order = np.isin(flat, own), np.argsort(own)
        series = order[np.searchsorted(own, flat[kept], sorter=order)]
        return places[0][kept], series, shares[kept]
    if shape == (totals, len(keys)):
        return places[0], places[1], shares
    raise NetmendError(
        f"for {totals:,} totals of this data the weights must have shape {(totals, *modes)}, not "
        f"{shape}; the values have a row for each total, and time last"
    )


def _checked(weights: Any) -> np.ndarray:
    try:
        shares = as_floats(weights)
    except NetmendError as error:
        raise NetmendError(f"in the totals' weights, {error}") from error
    if np.isnan(shares).any():
        raise NetmendError("the totals' weights hold NaN; a series that is not counted has 0")
    if not shares.any():
        raise NetmendError("the totals' weights are all zero, so they count no series")
    return shares
