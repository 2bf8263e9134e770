"""The expectile paper's two baselines, SGD (Eq. 7) and expectile SGD, compiled like the engine."""

import numpy as np

from netmend.compute.jit import kernel

FEWEST_EPOCHS = 100  # From a random start, the loss may be all but level for a while.


@kernel
def epoch(coords, values, a, b, c, shares, rate, under, over):
    """One step for each cell, in place. Returns the loss that the steps met along the way.

    `shares`, of shape (cells, 3), is the ridge over the number of cells in each of a cell's rows.
    """
    loss = 0.0
    for cell in range(len(values)):
        u, v, w = a[coords[cell, 0]], b[coords[cell, 1]], c[coords[cell, 2]]
        fitted = np.float32(0)
        for r in range(len(u)):
            fitted += u[r] * v[r] * w[r]
        miss = values[cell] - fitted
        pull = miss * (under if miss > 0 else over)
        loss += 0.5 * pull * miss
        su, sv, sw = shares[cell, 0], shares[cell, 1], shares[cell, 2]
        for r in range(len(u)):
            x, y, z = u[r], v[r], w[r]
            u[r] = x + rate * (pull * y * z - su * x)
            v[r] = y + rate * (pull * x * z - sv * y)
            w[r] = z + rate * (pull * x * y - sw * z)
    return loss


def descend(observed, start, w, ridge, rate, epochs, tol, seed):
    """The factors and epochs taken when the loss settles or blows up. `w=None` is plain SGD.

    The cells are shuffled once, so that an epoch reads them in order, as fast as it can.
    """
    coords = np.random.default_rng(seed).permutation(np.argwhere(~np.isnan(observed)))
    values, coords = observed[tuple(coords.T)].astype(np.float32), coords.astype(np.int32)
    shares = np.column_stack([ridge / np.bincount(own)[own] for own in coords.T]).astype(np.float32)
    factors = [np.array(factor, np.float32, order="C") for factor in start]
    settings = np.float32([rate, *((1, 1) if w is None else (w, 1 - w))])
    losses = [np.inf]
    while len(losses) <= epochs:
        losses.append(epoch(coords, values, *factors, shares, *settings))
        settled = abs(losses[-2] - losses[-1]) < tol * losses[-1] and len(losses) > FEWEST_EPOCHS
        if settled or not np.isfinite(losses[-1]):
            break
    return factors, len(losses) - 1
