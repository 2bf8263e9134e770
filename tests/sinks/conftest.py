from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import netmend


@pytest.fixture(scope="session")
def ports():
    """Twelve customers' ports over four days, in Paris time. Each has a gap of 30 slots."""
    rng, slots = np.random.default_rng(5), np.arange(384)
    names = ["acme", "acme-labs", *(f"firm{n:02}" for n in range(10))]
    shared = 2 + np.sin(slots * np.pi / 48) + 0.2 * rng.standard_normal(len(slots))
    rows = []
    for n, name in enumerate(names):
        for port in ("ge0", "ge1"):
            values = 1e9 * (n + 1) * (shared + 0.01 * rng.standard_normal(len(slots)))
            values[20 * n + 40 : 20 * n + 70] = np.nan
            for slot, value in enumerate(values):
                time = datetime(2026, 3, 2) + slot * timedelta(minutes=15)
                rows.append((f"{time:%Y-%m-%dT%H:%M}+01:00", name, port, value, value / 3))
    table = pl.DataFrame(rows, ["time", "customer", "port", "in", "out"], orient="row")
    return netmend.fill(table.drop_nans(), keys=["customer", "port"], rate="bit/s")
