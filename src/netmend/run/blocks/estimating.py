"""Apply what was learned from all the blocks to one of them."""

from collections.abc import Sequence

import numpy as np

from netmend.models.batch.apply import apply
from netmend.models.batch.context import Context
from netmend.models.batch.plan import Plan
from netmend.models.result import Estimate


def estimate_part(
    plan: Plan,
    context: Context,
    columns: Sequence[np.ndarray],
    inactive: Sequence[np.ndarray],
    start: int,
) -> list[Estimate]:
    """An estimate for each value column of the block that begins at slot `start`."""
    block = plan.screen(plan.units.panel(columns, plan.keys, start))
    block = block._replace(sound=context.around(block.sound))
    return apply(plan, block, columns, inactive)
