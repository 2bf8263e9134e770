"""The scores of Xie et al. (Table I), and NMAE, over all cells and the top and bottom deciles."""

from dataclasses import dataclass

import numpy as np

FEW = 10_000  # One cell in this many is too few to decide a score.
MANY_CELLS = 1000


@dataclass(frozen=True)
class Scores:
    """With e the error and x the true value. A score is None where it is not defined.

    `ser` is ‖e‖ / ‖x‖ over the kept cells. Over the hidden ones, `ter` is the same, `nmae` is
    Σ|e| / Σ|x|, and a cell's relative error is |e| / |x|, which skips true zeros.
    """

    ser: float | None
    ter: float | None
    nmae: float | None
    mean_relative_error: float | None
    median_relative_error: float | None


@dataclass(frozen=True)
class Counts:
    kept: int
    hidden: int
    hidden_zeros: int


class Scorer:
    """Holds the truth, NaN where unknown, and scores estimates of its shape.

    The top decile lies strictly above the 0.9 quantile of all known cells, and the bottom one
    strictly below the 0.1 quantile, so ties (many zeros, say) can leave one empty.
    """

    def __init__(self, truth: np.ndarray, hidden: np.ndarray) -> None:
        self.truth, known = truth.ravel(), ~np.isnan(truth.ravel())
        low, high = np.quantile(self.truth[known], [0.1, 0.9])
        bands = {"all": known, "top_decile": self.truth > high, "bottom_decile": self.truth < low}
        hidden = hidden.ravel()
        self.cells = {
            name: (np.flatnonzero(band & ~hidden), np.flatnonzero(band & hidden))
            for name, band in bands.items()
        }
        # Squares of values near the limits of float64 would overflow or vanish.
        self.unit = np.float64(np.nanmax(np.abs(self.truth)) or 1)

    def counts(self) -> dict[str, Counts]:
        return {
            band: Counts(len(kept), len(hidden), int(np.count_nonzero(self.truth[hidden] == 0)))
            for band, (kept, hidden) in self.cells.items()
        }

    def scores(self, estimate: np.ndarray) -> dict[str, Scores]:
        return {band: self.band_scores(estimate, band) for band in self.cells}

    def band_scores(self, estimate: np.ndarray, band: str) -> Scores:
        kept, hidden = (self._sizes(estimate, cells) for cells in self.cells[band])
        relative = _relative(*hidden)
        return Scores(
            ser=_norm_ratio(*kept, order=2),
            ter=_norm_ratio(*hidden, order=2),
            nmae=_norm_ratio(*hidden, order=1),
            mean_relative_error=float(relative.mean()) if len(relative) else None,
            median_relative_error=float(np.median(relative)) if len(relative) else None,
        )

    def relative_errors(self, estimate: np.ndarray, band: str) -> np.ndarray:
        """Those of the band's hidden cells, but for true zeros."""
        return _relative(*self._sizes(estimate, self.cells[band][1]))

    def coverage(self, lower: np.ndarray, upper: np.ndarray) -> float:
        """The share of hidden cells that lie within their bounds."""
        hidden = self.cells["all"][1]
        truth = self.truth[hidden]
        return float(np.mean((lower.take(hidden) <= truth) & (truth <= upper.take(hidden))))

    def _sizes(self, estimate: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """|e| and |x|."""
        truth = self.truth[cells] / self.unit
        return np.abs(estimate.take(cells) / self.unit - truth), np.abs(truth)


def outsized(values: np.ndarray) -> str | None:
    """A warning, if a very few of the known values hold most of the sum of squares."""
    sizes = np.abs(values[~np.isnan(values)], dtype=np.float64)
    if len(sizes) < MANY_CELLS or not sizes.any():
        return None
    few, squares = max(len(sizes) // FEW, 1), (sizes / sizes.max()) ** 2
    largest = np.sort(np.partition(squares, -few)[-few:])[::-1].cumsum() / squares.sum()
    if largest[-1] <= 0.5:
        return None
    return (
        f"over half of the sum of squares lies in {np.searchsorted(largest, 0.5) + 1:,} of the "
        f"{len(sizes):,} measured cells (the largest is {sizes.max():.3g}), which may be corrupt"
    )


def _relative(errors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return errors[truth > 0] / truth[truth > 0]


def _norm_ratio(errors: np.ndarray, truth: np.ndarray, order: int) -> float | None:
    if not truth.any():
        return None
    return float(np.linalg.norm(errors, order) / np.linalg.norm(truth, order))
