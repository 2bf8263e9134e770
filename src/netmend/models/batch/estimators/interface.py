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

    `fitted` has the profile's, any joint model's regression's, and then the other estimators'.
    With a joint model, `extras` has the ties' completed matrix, and the sizes of its
    errors and of the regression's.
    """

    fitted: np.ndarray
    extras: np.ndarray
