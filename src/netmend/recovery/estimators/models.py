"""The estimators that are fitted to a panel. Each maps spots to standard scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from netmend.cp.losses import Expectile, Poisson
from netmend.recovery.estimators.lowrank import LowRank
from netmend.recovery.estimators.profile import Profile
from netmend.recovery.estimators.standard import Standard
from netmend.recovery.panel import Panel, Spots

Estimator = Callable[[Spots], np.ndarray]

RANK = 16
MANY_CELLS = 600_000  # past this a model grows less, to keep the fill quick
SMALL = 100_000  # cells of the tensor; under this no model grows, to answer at once
LENIENT = 0.6  # where low rank is what works, missed structure costs more than overfitting
MAX_MODES = 3


@dataclass(frozen=True)
class Models:
    """`tensor` models values and the others scores; `matrix` models what `folded` leaves over."""

    standard: Standard
    tensor: LowRank
    matrix: LowRank
    folded: LowRank | None = None
    profile: Profile | None = None

    @classmethod
    def of(cls, panel: Panel, signed: bool, period: int | None, seed: int) -> "Models":
        def fit(model: LowRank, values: np.ndarray) -> LowRank:
            model = model.fitted(panel, values, 2, seed)
            if not _deserves_more(model, panel, values):
                return model
            growth = 3 if panel.size < MANY_CELLS else 2
            return replace(model, rank=growth * RANK, strictness=LENIENT).fitted(
                panel, values, growth, seed
            )

        matrix = LowRank(np.arange(len(panel.keys), dtype=np.int32)[:, None], 1, Expectile(), RANK)
        folded = replace(matrix, fold=period) if period else None
        unfitted = cls(Standard.of(panel, signed), tensor_model(panel, signed), matrix, folded)
        models = unfitted._each(panel, fit)
        if not period:
            return models
        return replace(models, profile=Profile.of(panel, models.standard.clipped(panel), period))

    def extended(self, panel: Panel) -> "Models":
        """Carry what is known of the series over to another stretch of time."""
        profile = self.profile and replace(self.profile, start=panel.start)
        models = replace(self, standard=self.standard.widened(panel), profile=profile)
        return models._each(panel, lambda model, values: model.extended(panel, values))

    def _each(self, panel: Panel, fit: Callable[[LowRank, np.ndarray], LowRank]) -> "Models":
        values, scores = panel.cells.values, self.standard.clipped(panel)
        folded = self.folded and fit(self.folded, scores)
        matrix = fit(self.matrix, scores - folded.at(panel.spots) if folded else scores)
        tensor = fit(self.tensor, values if self.standard.signed else np.maximum(values, 0))
        return replace(self, tensor=tensor, matrix=matrix, folded=folded)

    @property
    def estimators(self) -> dict[str, Estimator]:
        """By name. The first is the one against which a slot's surprises are measured."""
        folded, matrix, standard = self.folded, self.matrix, self.standard
        named: dict[str, Estimator] = {"series × time CP": matrix.at}
        if folded and self.profile:
            named = {
                "CP folded by period": folded.at,
                "series × time CP": lambda spots: folded.at(spots) + matrix.at(spots),
                "profile": self.profile.at,
            }
        named["tensor CP"] = lambda spots: standard.bounded_scores(
            self.tensor.at(spots), spots.series
        )
        return named


def _deserves_more(model: LowRank, panel: Panel, values: np.ndarray) -> bool:
    """Whether it uses all its components, explains something, and keeps up with interpolation."""
    if len(panel.keys) * panel.slots < SMALL or not model.full:
        return False
    missed = np.abs(values - model.at(panel.spots)).mean()
    return missed < min(np.abs(panel.jumps(values)).mean(), 0.7 * np.abs(values).mean())


def tensor_model(panel: Panel, signed: bool) -> LowRank:
    """The data's own modes, such as origin × destination × time, under the loss that suits it."""
    modes = [np.unique(mode, return_inverse=True)[1] for mode in panel.keys.T if np.ptp(mode)]
    if not 1 < len(modes) <= MAX_MODES:
        modes = [np.arange(len(panel.keys))]
    keys = np.stack(modes, axis=1, dtype=np.int32)
    return LowRank(keys, 1, Expectile() if signed else Poisson(), RANK)
