"""The other libraries, each called as its own documentation advises for missing cells."""

import logging
import time
import warnings
from typing import NamedTuple

import numpy as np
import pyttb
import tensorly
from pyttb.gcp.optimizers import LBFGSB
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge
from tensorly.decomposition import non_negative_parafac, parafac, tucker


class PeerFit(NamedTuple):
    estimate: np.ndarray
    seconds: float
    iterations: int

    @property
    def milliseconds(self):
        """The length of one iteration."""
        return 1e3 * self.seconds / self.iterations


def random_start(shape, rank, seed):
    rng = np.random.default_rng(seed)
    return [rng.random((length, rank)) for length in shape]


def masked(observed):
    """Zeros in the gaps, and the mask, both float64."""
    return np.nan_to_num(observed).astype(np.float64), (~np.isnan(observed)).astype(np.float64)


def _is_error(record):
    return record.levelno >= logging.ERROR


def pyttb_expectile(observed, rank, w, iterations, seed, lowest=0.0):
    """`gcp_opt` with L-BFGS-B, a mask, factors of at least `lowest`, and ½ρ_w as a custom loss."""

    def value(x, m):
        return 0.5 * np.where(x > m, w, 1 - w) * (x - m) ** 2

    def slope(x, m):
        return np.where(x > m, w, 1 - w) * (m - x)

    logging.getLogger().addFilter(_is_error)  # pyttb warns on the root logger at every copy.
    data, mask = (pyttb.tensor(np.asfortranarray(array)) for array in masked(observed))
    start = pyttb.ktensor(random_start(observed.shape, rank, seed))
    # Scaled to the data's norm, as pyttb scales its own random start.
    start = (start * (data.norm() / start.norm())).normalize("all")
    began = time.perf_counter()
    model, _, report = pyttb.gcp_opt(
        data, rank, (value, slope, lowest), LBFGSB(maxiter=iterations), start, mask, printitn=0
    )
    seconds = time.perf_counter() - began
    return PeerFit(model.full().data, seconds, report["nit"])


def pyttb_poisson(counts, rank, iterations, seed):
    """`cp_apr` with its default algorithm, on complete counts."""
    data = pyttb.tensor(np.asfortranarray(counts, np.float64))
    start = pyttb.ktensor(random_start(counts.shape, rank, seed))
    began = time.perf_counter()
    model, *_ = pyttb.cp_apr(data, rank, maxiters=iterations, init=start, printitn=0)
    seconds = time.perf_counter() - began
    return PeerFit(model.full().data, seconds, iterations)


def tensorly_least_squares(observed, rank, iterations, seed):
    """Masked `parafac`: CP by alternating least squares."""
    return _tensorly(parafac, tensorly.cp_to_tensor, "random", observed, rank, iterations, seed)


def tensorly_multiplicative(observed, rank, iterations, seed):
    """Masked `non_negative_parafac`: CP by multiplicative updates."""
    solve = non_negative_parafac
    return _tensorly(solve, tensorly.cp_to_tensor, "random", observed, rank, iterations, seed)


def tensorly_tucker(observed, rank, iterations, seed):
    """Masked `tucker`, with half of each mode's length as its rank, or `rank` if that is less."""
    ranks = [min(rank, -(-length // 2)) for length in observed.shape]
    # From a random start it runs wild in the gaps.
    return _tensorly(tucker, tensorly.tucker_to_tensor, "svd", observed, ranks, iterations, seed)


def iterative_imputer(observed, ridge=3.0, iterations=10):
    """scikit-learn's `IterativeImputer`: slots are samples, standardised series features."""
    samples = observed.reshape(-1, observed.shape[-1]).T.astype(np.float64)
    mean, spread = np.nanmean(samples, axis=0), np.nanstd(samples, axis=0) + 1e-12
    imputer = IterativeImputer(
        Ridge(ridge), max_iter=iterations, skip_complete=True, random_state=0
    )
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):  # It seldom converges in its default rounds.
        filled = imputer.fit_transform((samples - mean) / spread) * spread + mean
    seconds = time.process_time() - began
    return PeerFit(np.maximum(filled, 0).T.reshape(observed.shape), seconds, imputer.n_iter_)


def _tensorly(solve, expand, init, observed, rank, iterations, seed):
    data, mask = masked(observed)
    # TensorLy starts from what the gaps hold, and takes long to forget zeros.
    data[mask == 0] = np.nanmean(observed)
    began = time.perf_counter()
    model = solve(data, rank, n_iter_max=iterations, init=init, tol=0, mask=mask, random_state=seed)
    seconds = time.perf_counter() - began
    return PeerFit(expand(model), seconds, iterations)
