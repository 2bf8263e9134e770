"""Write backbone.csv: SIMULATED traffic between six cities, in Mbit/s, with gaps to fill.

Nothing in it was measured. It has a week of 15-minute slots with daily cycles, lost polls, one
router's outage, one collector blackout, a link that opens mid-week, and one corrupt reading.
"""

from pathlib import Path

import numpy as np

CITIES = ["Amsterdam", "Frankfurt", "London", "Madrid", "Milan", "Paris"]
DAY = 96


def simulate(rng: np.random.Generator) -> np.ndarray:
    """Shape (origin, destination, slot): a gravity model with a daily cycle and slow noise."""
    count, slots = len(CITIES), np.arange(7 * DAY)
    size = rng.lognormal(3, 0.5, count)
    peak = rng.uniform(0.55, 0.8, (count, 1, 1))
    cycle = 1 + 0.6 * np.cos(2 * np.pi * (slots / DAY - peak))
    week = np.where(slots // DAY >= 5, 0.7, 1)
    drift = rng.normal(0, 0.025, (count, 1, len(slots))) + rng.normal(
        0, 0.01, (count, count, len(slots))
    )
    for slot in slots[1:]:
        drift[..., slot] += 0.95 * drift[..., slot - 1]
    noise = rng.normal(0, 0.03, drift.shape)
    return np.outer(size, size)[..., None] * cycle * week * np.exp(drift + noise)


def damage(traffic: np.ndarray, rng: np.random.Generator) -> None:
    traffic[rng.random(traffic.shape) < 0.08] = np.nan
    traffic[np.diag_indices(len(CITIES))] = np.nan
    traffic[2, :, 2 * DAY + 36 : 2 * DAY + 84] = np.nan
    traffic[:, :, 4 * DAY + 50 : 4 * DAY + 62] = np.nan
    traffic[3, 4, : 3 * DAY] = np.nan
    traffic[1, 5, DAY + 40] = 4_294_967.3


def main() -> None:
    rng = np.random.default_rng(7)
    traffic = simulate(rng)
    damage(traffic, rng)
    times = np.datetime64("2026-03-02T00:00") + 15 * np.arange(traffic.shape[2])
    rows = [
        f"{times[slot]}Z,{CITIES[origin]},{CITIES[target]},{traffic[origin, target, slot]:.1f}\n"
        for slot, origin, target in np.argwhere(~np.isnan(traffic.transpose(2, 0, 1)))
    ]
    text = "time,origin,destination,value\n" + "".join(rows)
    Path(__file__).with_name("backbone.csv").write_text(text, newline="\n")


if __name__ == "__main__":
    main()
