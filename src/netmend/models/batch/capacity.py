"""How much freedom the blend has. Large data tries more kinds of event, and can pay for more."""

from typing import NamedTuple


class Capacity(NamedTuple):
    hidden: tuple[int, ...]  # the network's layers
    step_cells: int  # with many trial cells, there is a training step for this many
    size_cap: float  # the quantile of uncertainty past which a cell counts for no more
    least_weight: float  # that the network starts each candidate with
    bonus: float  # trust is measured on one network, and the mean of two deserves this much more


MODEST = Capacity((32, 16), 80, 0.98, 0.01, 0.1)
AMPLE = Capacity((64, 32), 30, 0.995, 0.05, 0.3)
