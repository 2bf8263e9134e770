"""All that is fitted to the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.clocks import Clock
from netmend.models.batch.estimators.interface import Estimates, Estimator
from netmend.models.batch.estimators.joint import Joint
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels

JOINT = 2  # the joint model's rows of `Estimates.fitted`; the other estimators' follow


@dataclass(frozen=True)
class Models:
    """With no `joint` model, the data was too small for any. `clocked` is for held values."""

    standard: Standard
    joint: Joint | None = None
    others: Sequence[Estimator] = ()
    clocked: bool = False

    def fitted(
        self, panels: Panels, calendar: Calendar | None, seed: int, afresh: bool = True
    ) -> "Models":
        """Only if `afresh` does nothing remain of the cells that were fitted before."""
        standard = Standard.of(panels, self.standard.signed)
        others = [each.fitted(panels, standard, seed, afresh) for each in self.others]
        joint = Joint.of(panels, standard, calendar, seed)
        return replace(self, standard=standard, joint=joint, others=others)

    @property
    def names(self) -> tuple[str, ...]:
        if not self.joint:
            return ("interpolation",)
        profile, clocks = (
            ["profile"] * bool(self.joint.profile.cycles),
            ["group clocks"] * self.clocked,
        )
        others = [each.name for each in self.others]
        return (
            "interpolation",
            "local means",
            "shocks",
            "ties",
            "regression",
            *profile,
            *clocks,
            *others,
        )

    def estimates(self, panel: Panel) -> Estimates:
        if not self.joint:
            return Estimates.none(panel)
        shape = len(panel.keys), panel.slots
        found = Estimates(
            *(np.zeros((n, *shape), np.float32) for n in (JOINT + len(self.others), 3))
        )
        self.joint.estimate(panel, self.standard, *found)
        for scores, each in zip(found.fitted[JOINT:], self.others, strict=True):
            scores[:] = each.scores(panel, self.standard)
        return found

    def clocks(self, panel: Panel) -> list[Clock]:
        if not self.clocked:
            return []
        scores = self.standard.scores(panel.cells.values, panel.spots.series)
        return [Clock(panel, group, scores) for group in panel.groupings]
