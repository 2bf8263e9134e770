"""The error to expect, from trial cells that the blend did not learn from."""

import numpy as np

from netmend.models.batch.blend import Guess
from netmend.models.batch.trials import Trial
from netmend.models.result import Accuracy, Errors, SizeBand
from netmend.models.statistics import weighted_quantiles

PARTS = 5
BANDS = np.array([0, 0.1, 0.5, 0.9, 0.99, 1])


def accuracy(trial: Trial, guess: Guess, scale: float) -> Accuracy:
    truth, weights = trial.truth.astype(np.float64), trial.weights

    def errors(estimate: np.ndarray, weights: np.ndarray) -> Errors:
        misses = truth - estimate
        l1 = _ratio(weights @ np.abs(misses), weights @ np.abs(truth))
        return Errors(l1, _ratio(weights @ misses**2, weights @ truth**2) ** 0.5)

    estimates = (guess.value, trial.clues.interpolated)
    edges = np.unique(weighted_quantiles(truth, weights, BANDS))
    bands, by_size = np.searchsorted(edges[1:-1], truth), []
    for band in range(len(edges) - 1):
        inside = bands == band
        ours, theirs = (errors(estimate, weights * inside).l1 for estimate in estimates)
        low, high = (edges[band : band + 2] * scale).tolist()
        if truth[inside].any():
            by_size.append(SizeBand(low, high, int(inside.sum()), ours, theirs))
    covered = (guess.lower <= trial.truth) & (trial.truth <= guess.upper)
    # The median over parts of the trial is the typical error, which one rare burst does not move.
    parts = [weights * (trial.stretch % PARTS == part) for part in np.unique(trial.stretch % PARTS)]
    expected, interpolation = (
        Errors(*np.median([errors(estimate, part) for part in parts], axis=0).tolist())
        for estimate in estimates
    )
    coverage = float(np.average(covered, weights=weights))
    return Accuracy(expected, interpolation, coverage, len(truth), tuple(by_size))


def _ratio(error: float, size: float) -> float:
    return float(error / size) if size else 0.0
