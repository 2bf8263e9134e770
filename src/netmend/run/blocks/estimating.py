"""Apply what was learned from all the blocks to one of them."""

from collections.abc import Sequence

import numpy as np

from netmend.models.batch.apply import apply
from netmend.models.batch.context import Context
from netmend.models.batch.panel import panel_of
from netmend.models.batch.plan import Plan
from netmend.models.result import Estimate


def estimate_part(
    plans: Sequence[Plan],
    contexts: Sequence[Context],
    columns: Sequence[np.ndarray],
    inactive: Sequence[np.ndarray],
    start: int,
) -> list[Estimate]:
    """An estimate for each value column of the block that begins at slot `start`."""
    estimates = []
    for plan, context, values, idle in zip(plans, contexts, columns, inactive, strict=True):
        block = plan.screen(panel_of(values, plan.keys, plan.scale, start))
        block = block._replace(sound=context.around(block.sound))
        estimates.append(apply(plan, block, values, idle)[0])
    return estimates
