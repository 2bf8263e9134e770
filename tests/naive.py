"""The equations in plain NumPy, as the oracle for the kernels."""

import numpy as np

import netmend


def planted(shape, rank, seed, seen=1.0):
    """A non-negative tensor of known rank, and a copy with the share `seen` of its cells."""
    rng = np.random.default_rng(seed + 1000)
    truth = dense([rng.random((length, rank)) + 0.1 for length in shape])
    return truth, np.where(rng.random(shape) < seen, truth, np.nan)


def dense(factors):
    modes = "abcdefg"[: len(factors)]
    return np.einsum(",".join(f"{mode}r" for mode in modes) + "->" + modes, *factors)


def khatri_rao(factors):
    rank = factors[0].shape[1]
    return np.stack([dense([f[:, [r]] for f in factors]).ravel() for r in range(rank)], axis=1)


def cell_losses(loss, x, m):
    if isinstance(loss, netmend.Poisson):
        return m - x * np.log(np.maximum(m, 1e-300))
    return 0.5 * np.where(x > m, loss.w, 1 - loss.w) * (x - m) ** 2


def objective(observed, fit, loss):
    scale = 1.0 if isinstance(loss, netmend.Poisson) else np.sqrt(np.nanmean(observed**2))
    factors = [factor / scale ** (1 / observed.ndim) for factor in fit.model.factors]
    total = np.nansum(cell_losses(loss, observed / scale, dense(factors)))
    total += fit.ridge / 2 * sum((f**2).sum() for f in (factors[:-1] if fit.smooth else factors))
    return total + fit.smooth / 2 * (np.diff(factors[-1], axis=0) ** 2).sum()


def multiplicative_sweep(observed, factors, loss, ridge):
    """Eq. 18-20 of Xie et al. with the factors in turn, or the Poisson batch update."""
    factors, seen, x = list(factors), ~np.isnan(observed), np.nan_to_num(observed)
    modes = "abcdefg"[: x.ndim]

    def project(tensor, mode):
        others = [f"{name}r" for name in modes if name != modes[mode]]
        rule = ",".join([modes, *others]) + f"->{modes[mode]}r"
        return np.einsum(rule, tensor, *factors[:mode], *factors[mode + 1 :])

    for mode, u in enumerate(factors):
        m = dense(factors)
        if isinstance(loss, netmend.Poisson):
            n, s = project(x / m, mode), project(seen * 1.0, mode)
            factors[mode] = 2 * u * n / (s + np.sqrt(s**2 + 4 * ridge * u * n))
        else:
            p = seen * np.where(x > m, loss.w, 1 - loss.w)
            factors[mode] = u * project(p * x, mode) / (project(p * m, mode) + ridge * u)
    return factors


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)
