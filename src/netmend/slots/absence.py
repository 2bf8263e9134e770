"""Whether a row that is not there means no traffic, or no measurement."""

import numpy as np

from netmend.errors import NetmendError

_SAMPLED_CELLS = 1_000_000
_MUCH = 0.2  # of the cells; GÉANT, which lacks only its tiniest values, comes to about 0.1
_PLAINLY = 4.0  # standard errors


def gaps_follow_tiny_values(values: np.ndarray) -> bool:
    """Whether the values just before gaps are far smaller than the rest, with no zero anywhere.

    An exporter that leaves out its zeros gives this picture; one that fails does not.
    """
    values = values[:: values.size // _SAMPLED_CELLS + 1]
    missing = np.isnan(values)
    before_gaps = values[:, :-1][~missing[:, :-1] & missing[:, 1:]]
    measured = values[~missing]
    if len(before_gaps) < 20 or measured.min() <= 0:
        return False
    return bool(np.median(before_gaps) < 0.2 * np.median(measured))


def zeros_left_out(name: str) -> str:
    return (
        f"{name}: gaps gather among tiny values and no value is zero, so an absent row may mean "
        "no traffic; if it does, pass --absent zero"
    )


def refuse_unlisted_zeros(name: str, values: np.ndarray) -> None:
    """Stop where much of a fill, of `values` (series, slots), would be traffic for idle slots."""
    if absence_follows_size(values):
        raise NetmendError(
            f"{name}: rows are mostly absent where the values are small, and no value is zero, as "
            "when an export lists only what was active; pass --absent zero if an absent row means "
            "no traffic, or --absent missing to have those rows filled"
        )


def absence_follows_size(values: np.ndarray) -> bool:
    """Whether small values plainly bring gaps, and enough of them to shape the result.

    Outages and sampling strike large values too, so only what exceeds their share counts.
    """
    values = values[:: values.size // _SAMPLED_CELLS + 1]
    values = values[(~np.isnan(values)).sum(axis=1) > 1]
    seen = ~np.isnan(values)
    if not len(values) or values[seen].min() <= 0:
        return False
    lives = values.shape[1] - seen.argmax(axis=1) - seen[:, ::-1].argmax(axis=1)
    gaps = lives - seen.sum(axis=1)
    series, slots = np.nonzero(seen[:, :-1])
    sizes, before_gap = values[series, slots], ~seen[series, slots + 1]
    busiest = _top_fifth(np.nansum(values, axis=1))
    excess_cells = gaps.sum() / lives.sum() - gaps[busiest].sum() / lives[busiest].sum()
    excess_starts = before_gap.mean() - before_gap[_top_fifth(sizes)].mean()
    # A gap counts with its two edges, since many short ones say more than a few long ones.
    if excess_cells + 2 * excess_starts < _MUCH:
        return False
    # One small device that often fails shows neither a trend within series nor one among them.
    ranks = _ranks(sizes)
    within = _z_score(_centred(ranks, series), _centred(before_gap, series))
    patchy = gaps > 0
    levels = np.bincount(series, ranks)[patchy] / np.bincount(series)[patchy]
    among = _z_score(_ranks(levels), _ranks(gaps[patchy] / lives[patchy]))
    return min(within, among) < -_PLAINLY


def _top_fifth(values: np.ndarray) -> np.ndarray:
    return values >= np.quantile(values, 0.8)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Centred on zero, with ties sharing one."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2 - len(values) / 2)[index]


def _centred(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    return values - (np.bincount(series, values) / np.bincount(series))[series]


def _z_score(first: np.ndarray, second: np.ndarray) -> float:
    """The covariance of two centred samples, in standard errors."""
    products = first * second
    return float(products.sum() / (np.linalg.norm(products) or 1))
