"""A slot's volume as a rate."""

import re
from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.slots.dataset import Dataset

RATES = {"/s": "per_second", "bit/s": "bits_per_second"}  # and their part in a metric's name
_NOT_OCTETS = r"(?i)packets|pkts|frames|flows|errors|discards|drops"
_A_RATE = r"(?i)(^|[\W_])[kmgt]?(bps|pps|bits?/s(ec)?|(bytes?|b)/s(ec)?|per_sec(ond)?)($|[\W_])"


def unit_of(name: str, dataset: Dataset, rate: str | None) -> str | None:
    """Beside counters, gauges stay as they are; and packets have no bits."""
    if rate is None:
        return None
    if not dataset.time.clock:
        raise NetmendError("--rate needs dates and times, and the data numbers its slots")
    counters = [own for own, m in dataset.measures.items() if "increase" in m.derived]
    if counters and name not in counters:
        return None
    if not counters and re.search(_A_RATE, name):
        raise NetmendError(f"--rate takes volumes or counters, and {name!r} is named as a rate")
    return "/s" if re.search(_NOT_OCTETS, name) else rate


def of_rates(dataset: Dataset) -> Dataset:
    """For a source that stores values per second, as RRDtool and MRTG do."""
    measures = {
        name: measure if measure.derived else replace(measure, seconds=1.0)
        for name, measure in dataset.measures.items()
    }
    return replace(dataset, measures=measures)


def per_second(name: str, dataset: Dataset, unit: str) -> np.ndarray:
    """What turns a value into this unit, for each slot or for all."""
    measure = dataset.measures[name]
    seconds = dataset.time.seconds(since_last="increase" in measure.derived)
    seconds = seconds if measure.seconds is None else np.array([measure.seconds])
    factor, gauges = (8 if unit == "bit/s" else 1) / seconds[None], measure.gauges
    return factor if gauges is None else np.where(gauges[:, None], 1, factor)
