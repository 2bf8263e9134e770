"""Fill a matrix of series × time in one piece."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from netmend.models.batch.apply import apply
from netmend.models.batch.panel import panel_of, typical_size
from netmend.models.batch.panels import Whole
from netmend.models.batch.period import find_period
from netmend.models.batch.plan import learn
from netmend.models.batch.suspects import Screen
from netmend.models.error_table import ErrorTable
from netmend.models.result import Estimate, HeldOut, Method
from netmend.models.settings import Settings


@dataclass(frozen=True)
class Recovery:
    estimate: Estimate
    method: Method
    means: np.ndarray
    errors: ErrorTable
    held_out: HeldOut


def recover_columns(
    columns: Sequence[np.ndarray],
    keys: np.ndarray,
    settings: Settings,
    inactive: Sequence[np.ndarray | None],
) -> list[Recovery]:
    """`recover` for several value columns of the same series and slots."""
    return [recover(x, keys, settings, idle) for x, idle in zip(columns, inactive, strict=True)]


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
    plan, held_out = learn(Whole(screened.sound), [wanted], scale, screen, settings)
    filled, means = apply(plan, screened, observed, inactive)
    return Recovery(filled, plan.method, means, plan.errors, held_out)
