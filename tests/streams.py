"""Each kind of stream, and small slots to feed it."""

from datetime import datetime

import numpy as np
import pytest

from netmend import Expectile, Poisson

MODELS = [
    {},
    {"period": 12, "expectile": 0.8},
    {"rank": 3, "loss": Poisson(), "half_life": 20},
    {"rank": 3, "loss": Expectile(0.8)},
    {"rank": 3, "solver": "sgd"},
]
every_model = pytest.mark.parametrize("settings", MODELS, ids=str)
START = datetime(2026, 3, 1)


def counts(slots=90, seen=0.6):
    """Shape (slots, 4, 3)."""
    rng = np.random.default_rng(7)
    rates = np.multiply.outer(2 + np.sin(np.arange(slots) * np.pi / 6), rng.uniform(20, 90, (4, 3)))
    return np.where(rng.random(rates.shape) < seen, rng.poisson(rates), np.nan)


def named(slot):
    return {(f"o{i}", f"d{j}"): x for (i, j), x in np.ndenumerate(slot) if x == x}


def parts(filled):
    return [filled.values, filled.lower, filled.upper, filled.status]
