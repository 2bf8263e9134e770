"""The estimators that are fitted to all the data. Each maps spots to standard scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from netmend.models.batch.estimators.lowrank import LowRank
from netmend.models.batch.estimators.profile import Profile
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel, Spots
from netmend.models.batch.panels import OfCells, Panels
from netmend.models.cp.losses import Expectile, Poisson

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
    def of(cls, panels: Panels, signed: bool, period: int | None, seed: int) -> "Models":
        def fit(model: LowRank, values_of: OfCells) -> LowRank:
            model = model.fitted(panels, values_of, 2, seed)
            if not _deserves_more(model, panels, values_of):
                return model
            growth = 3 if panels.size < MANY_CELLS else 2
            grown = replace(model, rank=growth * RANK, strictness=LENIENT)
            return grown.fitted(panels, values_of, growth, seed)

        standard, series = Standard.of(panels, signed), np.arange(len(panels.keys), dtype=np.int32)
        tensor = fit(tensor_model(panels.keys, signed), lambda panel: panel.cells.values)
        matrix, scores = LowRank(series[:, None], 1, Expectile(), RANK), standard.clipped
        if not period:
            return cls(standard, tensor, fit(matrix, scores))
        folded = fit(replace(matrix, fold=period), scores)
        matrix = fit(matrix, lambda panel: scores(panel) - folded.during(panel).at(panel.spots))
        return cls(standard, tensor, matrix, folded, Profile.of(panels, scores, period))

    def during(self, panel: Panel) -> "Models":
        """The models for the spots of a panel that is part of all time."""
        return Models(
            self.standard,
            self.tensor.during(panel),
            self.matrix.during(panel),
            self.folded and self.folded.during(panel),
            self.profile and replace(self.profile, start=panel.start),
        )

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


def _deserves_more(model: LowRank, panels: Panels, values_of: OfCells) -> bool:
    """Whether it uses all its components, explains something, and keeps up with interpolation."""
    if len(panels.keys) * panels.slots < SMALL or not model.full:
        return False

    def sizes(panel: Panel) -> np.ndarray:
        values = values_of(panel)
        parts = values - model.during(panel).at(panel.spots), panel.jumps(values), values
        return np.array([np.abs(part).sum(dtype=float) for part in parts])

    missed, jumps, size = panels.total(sizes)
    return missed < min(jumps, 0.7 * size)


def tensor_model(keys: np.ndarray, signed: bool) -> LowRank:
    """The data's own modes, such as origin × destination × time, under the loss that suits it."""
    modes = [np.unique(mode, return_inverse=True)[1] for mode in keys.T if np.ptp(mode)]
    if not 1 < len(modes) <= MAX_MODES:
        modes = [np.arange(len(keys))]
    numbered = np.stack(modes, axis=1, dtype=np.int32)
    return LowRank(numbered, 1, Expectile() if signed else Poisson(), RANK)
