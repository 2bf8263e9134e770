"""What an estimator is."""

from typing import NamedTuple, Protocol

import numpy as np

from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels


class Estimator(Protocol):
    """A model of the data that is fitted once, and then estimates any stretch of it."""

    @property
    def name(self) -> str: ...

    def fitted(self, panels: Panels, standard: Standard, seed: int, afresh: bool) -> "Estimator":
        """Unless `afresh`, it may start from what it is now."""

    def scores(self, panel: Panel, standard: Standard) -> np.ndarray:
        """Standard scores for all of a panel's cells, measured or not: shape (series, slots)."""


class Estimates(NamedTuple):
    """Standard scores of shape (…, series, slots). With no models, both arrays are empty.

    `fitted` has the profile's, the regression's, and then those of any other estimators. `extras`
    has the ties' completed matrix, the size of its errors, and the size of the regression's.
    """

    fitted: np.ndarray
    extras: np.ndarray

    @classmethod
    def none(cls, panel: Panel) -> "Estimates":
        return cls(*np.empty((2, 0, len(panel.keys), panel.slots), np.float32))
