"""What series have in common: a low-rank model of series × time, learned by online EM.

A series' value is its loadings times the slot's coefficients, the first of which is always 1.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.memory import COUNT, ERROR_MEMORY, LOADINGS, LOW_RANK_NOISE, RANK, TINY

FREE = RANK - 1
LOADING_MEMORY = 1000  # Measurements, at most.
OUTLIER = 4.0  # Residuals count as if they were at most this many standard deviations.


class OnlineLowRank:
    def __init__(self, half_life: float) -> None:
        self.span = min(LOADING_MEMORY, half_life / np.log(2))
        self.slots = 0
        self.coefficients = np.eye(RANK)[0].copy()
        self.moments = np.eye(RANK)

    def observe(self, memory: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Find the slot's coefficients. Returns them as found without each cell in turn."""
        self.slots += 1
        rate = 1 / min(self.slots / 2 + 4, self.span + 1)
        return _infer(memory, rows, values, self.coefficients, self.moments, rate)

    def learn(
        self,
        memory: np.ndarray,
        rows: np.ndarray,
        values: np.ndarray,
        expected: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Move the measured series' loadings. `expected` is the model's value without the cell."""
        _move_loadings(memory, rows, values, expected, self.coefficients, self.moments, self.span)
        if (new := memory[rows, COUNT] == 0).any():
            # Series start out rising and falling together; the noise sets the components apart.
            start = rng.normal(0, 0.03, (new.sum(), RANK))
            start[:, :2] = 1, 0.1
            memory[rows[new], LOADINGS : LOADINGS + RANK] = start * values[new, None]


@kernel
def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, by Gauss-Jordan: Numba's own would need SciPy."""
    out = matrix.copy()
    for k in range(len(out)):
        pivot = 1 / out[k, k]
        out[k, k] = 1.0
        for j in range(len(out)):
            out[k, j] *= pivot
        for i in range(len(out)):
            if i != k:
                factor, out[i, k] = out[i, k], 0.0
                for j in range(len(out)):
                    out[i, j] -= factor * out[k, j]
    return out


@kernel
def _multiply(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> float:
    """out = matrix · vector. Returns vector · out."""
    form = 0.0
    for i in range(len(out)):
        total = 0.0
        for j in range(len(out)):
            total += matrix[i, j] * vector[j]
        out[i] = total
        form += total * vector[i]
    return form


@kernel
def _standardise(
    memory: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slot as a regression with unit noise. A series too young to trust gives zeros."""
    design, target = np.zeros((len(rows), FREE)), np.zeros(len(rows))
    for n, row in enumerate(rows):
        count, signal = memory[row, COUNT], 0.0
        for r in range(FREE):
            signal += memory[row, LOADINGS + 1 + r] ** 2
        # The second term keeps one series from claiming a component for itself.
        variance = memory[row, LOW_RANK_NOISE] ** 2 + signal * (0.01 + 2 / (count + 1))
        if variance > TINY:
            scale, reach = 1 / np.sqrt(variance), OUTLIER * np.sqrt(variance + signal)
            target[n] = scale * min(max(values[n] - memory[row, LOADINGS], -reach), reach)
            for r in range(FREE):
                design[n, r] = scale * memory[row, LOADINGS + 1 + r]
    return design, target


@kernel
def _infer(
    memory: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    coefficients: np.ndarray,
    moments: np.ndarray,
    rate: float,
) -> np.ndarray:
    design, target = _standardise(memory, rows, values)
    precision, pull = np.eye(FREE), np.zeros(FREE)
    for n in range(len(rows)):
        for r in range(FREE):
            pull[r] += design[n, r] * target[n]
            for s in range(FREE):
                precision[r, s] += design[n, r] * design[n, s]
    covariance = _inverse(precision)
    _multiply(covariance, pull, coefficients[1:])
    for r in range(RANK):
        for s in range(RANK):
            doubt = covariance[r - 1, s - 1] if r and s else 0.0
            moments[r, s] += rate * (coefficients[r] * coefficients[s] + doubt - moments[r, s])

    without, gain = np.ones((len(rows), RANK)), np.empty(FREE)
    for n in range(len(rows)):
        leverage, residual = _multiply(covariance, design[n], gain), target[n]
        for r in range(FREE):
            residual -= design[n, r] * coefficients[1 + r]
        for r in range(FREE):
            without[n, 1 + r] = coefficients[1 + r] - gain[r] * residual / (1 - leverage)
    return without


@kernel
def _move_loadings(
    memory: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    expected: np.ndarray,
    coefficients: np.ndarray,
    moments: np.ndarray,
    span: float,
) -> None:
    """Recursive least squares, with one matrix of moments shared by all series."""
    direction = np.empty(RANK)
    leverage = _multiply(_inverse(moments + 1e-3 * np.eye(RANK)), coefficients, direction)
    for n, row in enumerate(rows):
        count, residual = memory[row, COUNT], values[n]
        if count == 0:
            continue
        for r in range(RANK):
            residual -= memory[row, LOADINGS + r] * coefficients[r]
        reach = OUTLIER * memory[row, LOW_RANK_NOISE]
        if reach > 0:
            residual = min(max(residual, -reach), reach)
        step = residual / (min(count / 1.5, span) + leverage)
        for r in range(RANK):
            memory[row, LOADINGS + r] += step * direction[r]
        noise = memory[row, LOW_RANK_NOISE] ** 2
        noise += ((values[n] - expected[n]) ** 2 - noise) / min(count, ERROR_MEMORY)
        memory[row, LOW_RANK_NOISE] = np.sqrt(max(noise, 0.0))
