"""The error to expect, from trial cells that the blend did not learn from."""

import numpy as np

from netmend.models.result import Accuracy, Errors, HeldOut, SizeBand
from netmend.models.statistics import weighted_quantiles

PARTS = 5
BANDS = np.array([0, 0.1, 0.5, 0.9, 0.99, 1])


def accuracy(
    held_out: HeldOut, interpolated: np.ndarray, stretch: np.ndarray, growth: float
) -> Accuracy:
    """`stretch` groups the cells by time. Errors are `growth` times larger in the real gaps."""
    truth, weights = held_out.truth, held_out.weight
    unit = np.abs(truth).max() or 1.0  # Squares must not overflow.
    sizes = np.abs([truth, held_out.value - truth, interpolated - truth]) / unit

    def errors(groups: np.ndarray, power: int) -> np.ndarray:
        """Ours and interpolation's in each group, shape (2, groups)."""
        size, *missed = (np.bincount(groups, weights * each**power) for each in sizes)
        return np.divide(missed, size, out=np.zeros((2, len(size))), where=size > 0) ** (1 / power)

    edges = np.unique(weighted_quantiles(truth, weights, BANDS))
    bands = np.searchsorted(edges[1:-1], truth)
    rows = zip(edges, edges[1:], np.bincount(bands), *errors(bands, 1), strict=False)
    by_size = tuple(
        SizeBand(*(field.item() for field in row))
        for band, row in enumerate(rows)
        if truth[bands == band].any()
    )
    # The median over parts of the trial is the typical error, which one rare burst does not move.
    parts = np.unique(stretch % PARTS, return_inverse=True)[1]
    shares, middle = np.bincount(parts, weights), np.array([0.45, 0.55])
    typical = [
        [growth * float(weighted_quantiles(each, shares, middle).mean()) for each in both]
        for both in zip(errors(parts, 1), errors(parts, 2), strict=True)
    ]
    covered = (held_out.lower <= truth) & (truth <= held_out.upper)
    coverage = float(np.average(covered, weights=weights))
    return Accuracy(Errors(*typical[0]), Errors(*typical[1]), coverage, len(truth), by_size)
