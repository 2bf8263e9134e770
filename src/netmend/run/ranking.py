"""A fill's percentiles, over the slots that were asked for."""

import numpy as np

from netmend.models.percentiles import of_sums, percentiles
from netmend.parsing.options import Names
from netmend.run.order import Outcome
from netmend.slots.window import within


def percentile_columns(outcome: Outcome, q: float, max_of: Names | None) -> dict[str, np.ndarray]:
    mended, settings, _, errors, first, *_ = outcome
    mended = within(mended, first, len(mended.dataset.time.labels))
    columns: dict[str, np.ndarray] = {}
    for name, estimate in mended.estimates.items():
        summed = "summed" in mended.dataset.measures[name].derived
        found = (
            of_sums(estimate, q)
            if summed
            else percentiles(estimate, estimate.values, errors[name], settings, q)
        )
        prefix = f"{name}_" if len(errors) > 1 else ""
        columns |= {prefix + part: np.asarray(x, float) for part, x in found._asdict().items()}
    return columns
