"""The limits that a stream was given for its fills and their bounds."""

from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.slots.dataset import Measure
from netmend.slots.limits import bind, limited

Shape = tuple[int, ...] | None  # Of an array slot; None for a labelled one.


class StreamLimits:
    """Each is a number, or an array that broadcasts to an array slot, with NaN for no limit."""

    def __init__(self, minimum: Any, maximum: Any) -> None:
        given = {"minimum": minimum, "maximum": maximum}
        try:
            self.limits = {k: np.array(v, float) for k, v in given.items() if v is not None}
            np.broadcast_shapes(*(limit.shape for limit in self.limits.values()))
        except (TypeError, ValueError) as error:
            raise NetmendError(
                "--minimum and --maximum must be numbers, or arrays that fit a slot"
            ) from error
        limited(Measure(np.zeros(0)), self.limits.get("minimum"), self.limits.get("maximum"))

    def state(self) -> dict[str, np.ndarray]:
        return self.limits

    def check(self, shape: Shape) -> None:
        """Refuse a slot that the limits do not fit, before anything is learned from it."""
        for name in self.limits:
            try:
                self._column(name, shape)
            except ValueError as error:
                fitting = "" if shape is None else f", or an array that fits shape {shape}"
                raise NetmendError(f"--{name} must be a number{fitting}") from error

    def bind(self, estimate: Estimate, shape: Shape) -> Estimate:
        """`estimate` has shape (series, slots)."""
        if not self.limits:
            return estimate
        low, high = (self._column(name, shape) for name in ("minimum", "maximum"))
        return bind(estimate, Measure(estimate.values, minimum=low, maximum=high))

    def clip(self, values: np.ndarray, shape: Shape) -> np.ndarray:
        """One value for each series."""
        for name, beyond in (("minimum", np.less), ("maximum", np.greater)):
            if (limit := self._column(name, shape)) is not None:
                values = np.where(beyond(values, limit[:, 0]), limit[:, 0], values)
        return values

    def _column(self, name: str, shape: Shape) -> np.ndarray | None:
        limit = self.limits.get(name)
        return None if limit is None else np.broadcast_to(limit, shape or ()).reshape(-1, 1)
