import numpy as np
import pytest

from netmend import NetmendError
from netmend.slots.absence import absence_follows_size, refuse_unlisted_zeros

RNG = np.random.default_rng(0)
SIZES = np.exp(RNG.normal(0, 1.5, (80, 1)))
DAYS = 1.1 + np.sin(np.arange(300) / 4)
TRAFFIC = SIZES * DAYS * RNG.uniform(0.5, 1.5, (80, 300))


def only(kept, values=TRAFFIC):
    return np.where(kept, values, np.nan)


@pytest.mark.parametrize("rates", [SIZES * DAYS, SIZES * np.ones(300), np.tile(2 * DAYS, (20, 1))])
def test_counts_without_their_zeros_stop_the_fill(rates):
    counts = np.random.default_rng(1).poisson(rates)
    with pytest.raises(NetmendError, match=r'packets: .*absent="zero"'):
        refuse_unlisted_zeros("packets", only(counts > 0, counts))
    assert not absence_follows_size(only(RNG.random(counts.shape) < 0.5, counts))


@pytest.mark.parametrize(
    "kept",
    [
        RNG.random((80, 300)) < 0.1,
        RNG.random((80, 300)) > 0.5 * (TRAFFIC.argsort().argsort() / 300) ** 2,
        np.repeat(RNG.random((80, 10)) < 0.7, 30, axis=1),
        (np.median(SIZES) < SIZES) | (RNG.random((80, 300)) < 0.5),
        np.quantile(TRAFFIC, 0.03) < TRAFFIC,
        np.zeros((80, 300), bool),
    ],
    ids=["sampled", "busy", "outages", "a small device fails", "few are left out", "none"],
)
def test_other_losses_are_just_filled(kept):
    assert not absence_follows_size(only(kept))


def test_idle_addresses_are_told_from_geants_own_gaps(real_data):
    sparse = np.load(real_data / "cesnet_sparse.npz")["x"]
    assert all(absence_follows_size(sparse[:, count]) for count in range(3))
    geant = np.load(real_data / "geant.npz")["x"].reshape(529, -1)
    for share in (0.1, 0.9, 1):
        assert not absence_follows_size(only(RNG.random(geant.shape) < share, geant))
