"""What a user may ask of a stream."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from netmend.errors import NetmendError, check_non_negative, check_whole
from netmend.models.cp.losses import Expectile, Loss, Poisson
from netmend.models.settings import Settings

SOLVERS = ("newton", "sgd")
MAX_RANK = 256
MAX_VALUE = 1e30


@dataclass(frozen=True)
class StreamSettings(Settings):
    """`half_life` and `max_gap` count slots. A rank, a loss or a solver asks for CP alone."""

    half_life: float | None = None
    max_gap: int | None = None
    rank: int | None = None
    loss: Loss | None = None
    solver: str | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("half_life", "step"):
            if (value := getattr(self, name)) is not None:
                check_non_negative(name, value)
                if value == 0:
                    raise NetmendError(f"{name} must be above 0; leave it out for the default")
        if self.max_gap is not None:
            check_whole("max_gap", self.max_gap, least=0)
        self._check_model()

    def _check_model(self) -> None:
        if self.rank is not None:
            check_whole("rank", self.rank)
            if self.rank > MAX_RANK:
                raise NetmendError(f"rank {self.rank} is past a stream's limit of {MAX_RANK}")
        if not isinstance(self.loss, Loss | None):
            raise NetmendError(
                f"loss must be netmend.Poisson() or netmend.Expectile(w), not {self.loss!r}"
            )
        if self.solver not in (None, *SOLVERS):
            raise NetmendError(f"solver must be {' or '.join(SOLVERS)}, not {self.solver!r}")
        if self.step is not None and self.solver != "sgd":
            raise NetmendError("only the sgd solver takes a step; leave it out")
        if self.half_life is not None and self.solver == "sgd":
            raise NetmendError("the sgd solver forgets by its step, and takes no half_life")
        if self.loss is not None and self.expectile != 0.5:
            raise NetmendError("give a loss or an expectile, not both")
        if self.period is not None and not self.blended:
            raise NetmendError(
                "a CP model has no daily profile; leave out period, or rank and loss"
            )

    @property
    def blended(self) -> bool:
        return self.rank is None and self.loss is None and self.solver is None

    @property
    def cp_loss(self) -> Loss:
        """Algorithm 1 is stated for the Poisson loss, which is therefore its default."""
        paper = self.solver == "sgd" and self.expectile == 0.5
        return self.loss or (Poisson() if paper else Expectile(self.expectile))

    def check_values(self, values: np.ndarray) -> None:
        low = np.fmin.reduce(values, axis=None, initial=0.0)
        if max(np.fmax.reduce(values, axis=None, initial=0.0), -low) > MAX_VALUE:
            raise NetmendError(f"a value is past a stream's limit of {MAX_VALUE:g}; rescale it")
        if low < 0 and not self.blended and self.cp_loss.code.poisson:
            raise NetmendError(f"the Poisson loss takes no negative value, such as {low:g}")

    def to_plain(self) -> dict[str, Any]:
        # `item` turns NumPy's numbers into ones that JSON takes.
        plain = {k: v.item() if hasattr(v, "item") else v for k, v in asdict(self).items()}
        return plain | {"loss": self.loss and list(self.loss.code)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "StreamSettings":
        code = plain["loss"]
        loss: Any = code and (Poisson() if code[0] else Expectile(code[1]))
        return cls(**plain | {"loss": loss})
