"""One slot of blocks of jointly Gaussian series: what the others say of each, and an EM step.

The work is done on the precision matrix P, so its cost follows the number of missing series m.
Given the measured ones o, they have the mean −P_mm⁻¹ P_mo z_o and the covariance P_mm⁻¹.
"""

import numpy as np

from netmend.compute.jit import kernel

# The share of the missing series' own covariance that an EM step takes. All of it would hand the
# shrinkage of one step on to the next, until a series that is often missing had lost its ties.
RETAINED = 0.7


@kernel
def condition(
    blocks: np.ndarray,
    covariances: np.ndarray,
    precisions: np.ndarray,
    rates: np.ndarray,
    scores: np.ndarray,
    known: np.ndarray,
    dropped: np.ndarray,
    means: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """Set each series' mean and standard deviation given the other `known` ones of its block.

    `scores`, shape (series, 3), are three vectors, which the covariances move towards at `rates`.
    Those that were not known are filled in. `means`, shape (series, 2, 3), and `spreads` have a
    second entry for a series that is to go without `dropped` of its closest relatives too.
    """
    size = blocks.shape[1]
    vectors, pulls = np.empty((3, size), np.float32), np.empty((3, size), np.float32)
    for b, members in enumerate(blocks):
        # A place with no series counts as measured at 0, which costs nothing.
        missing = np.array([i for i, n in enumerate(members) if n >= 0 and not known[n]], np.intp)
        if len(missing) == np.count_nonzero(members >= 0):
            continue
        for i, n in enumerate(members):
            for k in range(3):
                vectors[k, i] = scores[n, k] if n >= 0 else 0
        precision = precisions[b]
        uncertainty, marginal, rows = _eliminate(precision, missing)
        for k in range(3):
            _complete(precision, missing, uncertainty, vectors[k], pulls[k])
        for at, i in enumerate(missing):
            n = members[i]
            spreads[n, 0] = spreads[n, 1] = np.sqrt(uncertainty[at, at])
            for k in range(3):
                means[n, 0, k] = means[n, 1, k] = scores[n, k] = vectors[k, i]
        for i, n in enumerate(members):
            if n < 0 or not known[n]:
                continue
            spreads[n, 0] = 1 / np.sqrt(marginal[i])
            for k in range(3):
                means[n, 0, k] = vectors[k, i] - pulls[k, i] / marginal[i]
            if dropped[n]:
                group = _closest(covariances[b], i, missing, dropped[n])
                spreads[n, 1] = _leave_out(precision, rows, group, vectors, pulls, means[n, 1])
        _learn(covariances[b], vectors, rates, missing, uncertainty)


@kernel
def _eliminate(
    precision: np.ndarray, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """P_mm⁻¹; the diagonal of the measured series' own precision, P − WᵀW; and the rows of W."""
    count, size = len(missing), len(precision)
    # With P_mm = L Lᵀ, these rows become L⁻¹ P_m· and, after them, L⁻¹.
    rows = np.zeros((count, size + count), np.float32)
    marginal, inverse = np.empty(size, np.float32), np.zeros((count, count), np.float32)
    for j in range(size):
        marginal[j] = precision[j, j]
    for at, i in enumerate(missing):
        row = rows[at]
        for j in range(size):
            row[j] = precision[i, j]
        row[size + at] = 1
        for earlier in range(at):
            _add(row, -rows[earlier, i], rows[earlier], size + earlier + 1)
        # No pivot is smaller in exact arithmetic, since a correlation matrix has ones.
        scale = np.float32(1 / np.sqrt(max(row[i], 0.5)))
        for j in range(size + at + 1):
            row[j] *= scale
        for j in range(size):
            marginal[j] = max(marginal[j] - row[j] * row[j], np.float32(0.5))
        for earlier in range(at + 1):
            _add(inverse[earlier], row[size + earlier], row[size:], at + 1)
    return inverse, marginal, rows


@kernel
def _closest(covariance: np.ndarray, own: int, missing: np.ndarray, count: int) -> np.ndarray:
    """The `count` measured series that correlate most with one, and last that one itself."""
    strengths = np.empty(len(covariance), np.float32)
    for j in range(len(strengths)):
        strengths[j] = covariance[own, j] ** 2 / (covariance[j, j] + np.float32(1e-9))
    strengths[own] = -1
    for j in missing:
        strengths[j] = -1
    group = np.full(min(count, len(strengths) - len(missing) - 1) + 1, own)
    for at in range(len(group) - 1):
        group[at] = strengths.argmax()
        strengths[group[at]] = -1
    return group


@kernel
def _leave_out(
    precision: np.ndarray,
    rows: np.ndarray,
    group: np.ndarray,
    vectors: np.ndarray,
    pulls: np.ndarray,
    means: np.ndarray,
) -> float:
    """Set the means of the group's last series without the group, and return its spread."""
    size = len(group)
    system, taken = np.empty((size, size + 3)), np.empty((size, len(rows)), np.float32)
    for a, i in enumerate(group):
        for at in range(len(rows)):
            taken[a, at] = rows[at, i]
        for other in range(a + 1):
            system[other, a] = precision[i, group[other]] - _dot(taken[a], taken[other])
        for k in range(3):
            system[a, size + k] = pulls[k, i]
    for a in range(size):
        system[a, a] = max(system[a, a], 0.5)
        for later in range(a + 1, size):
            factor = system[a, later] / system[a, a]
            for j in range(later, size + 3):
                system[later, j] -= factor * system[a, j]
    for k in range(3):
        means[k] = vectors[k, group[-1]] - system[-1, size + k] / system[-1, size - 1]
    return 1 / np.sqrt(system[-1, size - 1])


@kernel
def _complete(
    precision: np.ndarray,
    missing: np.ndarray,
    uncertainty: np.ndarray,
    vector: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Replace the zeros of the missing series by their means, and set `pull` to P · vector."""
    for i in range(len(vector)):
        pull[i] = _dot(precision[i], vector)
    before = pull[missing]
    for at, i in enumerate(missing):
        vector[i] = -_dot(uncertainty[at], before)
        _add(pull, vector[i], precision[i], len(pull))


@kernel
def _learn(
    covariance: np.ndarray,
    vectors: np.ndarray,
    rates: np.ndarray,
    missing: np.ndarray,
    uncertainty: np.ndarray,
) -> None:
    rate = rates.sum()
    first, second, third, keep = vectors[0], vectors[1], vectors[2], np.float32(1 - rate)
    for i, row in enumerate(covariance):
        a = np.float32(rates[0] * first[i])
        b = np.float32(rates[1] * second[i])
        c = np.float32(rates[2] * third[i])
        for j in range(len(row)):
            # The constant keeps an idle series' entries clear of subnormal numbers, which are slow.
            row[j] = keep * row[j] + a * first[j] + b * second[j] + c * third[j] + np.float32(1e-30)
    for at, i in enumerate(missing):
        for other, j in enumerate(missing):
            covariance[i, j] += rate * RETAINED * uncertainty[at, other]


@kernel
def _add(target: np.ndarray, factor: float, source: np.ndarray, length: int) -> None:
    for j in range(length):
        target[j] += factor * source[j]


@kernel
def _dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(one)):
        total += one[j] * other[j]
    return total
