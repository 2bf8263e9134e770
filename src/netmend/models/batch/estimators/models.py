"""All that is fitted to the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.clocks import Clock
from netmend.models.batch.estimators.interface import Estimates, Estimator
from netmend.models.batch.estimators.joint import Joint
from netmend.models.batch.estimators.profile import Profile
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels


@dataclass(frozen=True)
class Models:
    """With no `profile`, the data was too small for any model. `tied` asks for the joint model,
    and `clocked` for group clocks."""

    standard: Standard
    others: Sequence[Estimator] = ()
    tied: bool = False
    clocked: bool = False
    profile: Profile | None = None
    joint: Joint | None = None

    def fitted(
        self, panels: Panels, calendar: Calendar | None, seed: int, afresh: bool = True
    ) -> "Models":
        """Only if `afresh` does nothing remain of the cells that were fitted before."""
        standard = Standard.of(panels, self.standard.signed)
        others = [each.fitted(panels, standard, seed, afresh) for each in self.others]
        profile = Profile.of(panels, standard.clipped, calendar)
        joint = Joint.of(panels, standard, profile, seed) if self.tied else None
        return replace(self, standard=standard, others=others, profile=profile, joint=joint)

    @property
    def names(self) -> tuple[str, ...]:
        if not self.profile:
            return ("interpolation",)
        used = {
            "profile": self.profile.cycles,
            "ties": self.joint,
            "regression": self.joint,
            "group clocks": self.clocked,
        }
        others = [*filter(used.get, used), *(each.name for each in self.others)]
        return "interpolation", "local means", "shocks", *others

    def estimates(self, panel: Panel) -> Estimates:
        first, shape = bool(self.profile) + self.tied, (len(panel.keys), panel.slots)
        counts = first + len(self.others), 3 * self.tied
        found = Estimates(*(np.zeros((count, *shape), np.float32) for count in counts))
        if self.profile:
            found.fitted[0] = self.profile.during(panel.times)
        if self.joint:
            self.joint.estimate(panel, self.standard, *found)
        for scores, each in zip(found.fitted[first:], self.others, strict=True):
            scores[:] = each.scores(panel, self.standard)
        return found

    def clocks(self, panel: Panel) -> list[Clock]:
        if not self.clocked:
            return []
        scores = self.standard.scores(panel.cells.values, panel.spots.series)
        return [Clock(panel, group, scores) for group in panel.groupings]
