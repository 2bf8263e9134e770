"""A slot's volume as a rate."""

import re

import numpy as np

from netmend.errors import NetmendError
from netmend.slots.dataset import Dataset

RATES = {"/s": "per_second", "bit/s": "bits_per_second"}  # and their part in a metric's name
_NOT_OCTETS = r"(?i)packets|pkts|frames|flows|errors|discards|drops"


def unit_of(name: str, dataset: Dataset, rate: str | None) -> str | None:
    """Beside counters, gauges stay as they are; and packets have no bits."""
    if rate is None:
        return None
    if not dataset.time.clock:
        raise NetmendError("--rate needs dates and times, and the data numbers its slots")
    counters = [own for own, m in dataset.measures.items() if "increase" in m.derived]
    if counters and name not in counters:
        return None
    return "/s" if re.search(_NOT_OCTETS, name) else rate


def per_second(name: str, dataset: Dataset, unit: str) -> np.ndarray:
    """What turns a value into this unit, for each slot or for all."""
    seconds = dataset.time.seconds(since_last="increase" in dataset.measures[name].derived)
    factor, gauges = (8 if unit == "bit/s" else 1) / seconds[None], dataset.measures[name].gauges
    return factor if gauges is None else np.where(gauges[:, None], 1, factor)
