"""Fill a matrix of series × time in one piece."""

from dataclasses import dataclass, replace

import numpy as np

from netmend.recovery.apply import apply
from netmend.recovery.blend import Blend
from netmend.recovery.panel import panel_of, typical_size
from netmend.recovery.panels import Whole
from netmend.recovery.percentiles import percentiles
from netmend.recovery.period import find_period
from netmend.recovery.plan import learn
from netmend.recovery.result import Estimate, Method, Percentiles
from netmend.recovery.settings import Settings
from netmend.recovery.suspects import Screen


@dataclass(frozen=True)
class Recovery:
    estimate: Estimate
    method: Method
    means: np.ndarray
    blend: Blend

    def quantile(self, q: float) -> Percentiles:
        """Each series' q-quantile over its active cells, allowing for the fills' uncertainty."""
        return percentiles(self.estimate, self.means, self.blend, q)


def recover(
    observed: np.ndarray, keys: np.ndarray, settings: Settings, inactive: np.ndarray | None = None
) -> Recovery:
    """Fill `observed`, a float array of shape (series, slots) with NaN for missing.

    `keys`, of shape (series, modes), holds each series' index in each mode but time. Where the
    first two modes name the same nodes they share one numbering, so that (j, i) mirrors (i, j).
    Missing cells where `inactive` (series, slots) is true stay empty. The result has the float
    type of `observed`, which is not changed.
    """
    measured = panel_of(observed, keys, scale := typical_size(observed))
    screen = Screen.of(measured)
    screened = screen(measured)
    wanted = np.packbits(np.isnan(observed) if inactive is None else np.isnan(observed) & ~inactive)
    settings = replace(settings, period=settings.period or find_period(screened.sound))
    plan = learn(Whole(screened.sound), [wanted], scale, screen, settings)
    filled, means = apply(plan, screened, observed, inactive)
    return Recovery(filled, plan.method, means, plan.blend)
