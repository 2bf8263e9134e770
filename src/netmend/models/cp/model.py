"""A fitted CP model, and its file format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from netmend.cells import check_dense_size, checked_coords
from netmend.errors import NetmendError
from netmend.storage import PathLike, load_archive, save_archive

FORMAT_VERSION = 1
CELLS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The tensor Σ_r a_r ∘ b_r ∘ …: one factor of shape (length, rank) for each mode, time last."""

    factors: list[np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    @property
    def rank(self) -> int:
        return self.factors[0].shape[1]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, rank={self.rank})"

    def to_array(self) -> np.ndarray:
        check_dense_size(self.shape)
        # Two halves of like length keep the scratch memory small beside the result.
        sizes = np.cumprod(self.shape)
        half = 1 + int(np.argmin(sizes[:-1] + sizes[-1] // sizes[:-1]))
        left, right = khatri_rao(self.factors[:half]), khatri_rao(self.factors[half:])
        return (left @ right.T).reshape(self.shape)

    def at(self, coords: ArrayLike) -> np.ndarray:
        """The model's values at `coords`, of shape (n, order)."""
        coords = checked_coords(coords, self.shape)
        values = np.empty(len(coords))
        for start in range(0, len(coords), CELLS_AT_ONCE):
            part = slice(start, start + CELLS_AT_ONCE)
            values[part] = row_products(self.factors, coords[part]).sum(axis=1)
        return values

    def largest(self, rank: int) -> "Model":
        """At most `rank` components, largest first, without those that a penalty has removed."""
        sizes = np.prod([np.linalg.norm(factor, axis=0) for factor in self.factors], axis=0)
        live = max(int(np.count_nonzero(sizes > 1e-6 * sizes.max())), 1)
        return Model([factor[:, np.argsort(-sizes)[: min(rank, live)]] for factor in self.factors])

    def save(self, path: PathLike) -> None:
        arrays = {f"factor{mode}": factor for mode, factor in enumerate(self.factors)}
        save_archive(path, "model", FORMAT_VERSION, {"order": len(arrays)}, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        header, arrays = load_archive(path, "model", FORMAT_VERSION)
        try:
            return cls([arrays[f"factor{mode}"] for mode in range(header["order"])])
        except KeyError as error:
            raise NetmendError(f"{path} is damaged: it lacks {error}") from error


def khatri_rao(factors: Sequence[np.ndarray]) -> np.ndarray:
    """The product of rows for every combination of them, the last factor's running fastest."""
    return reduce(lambda left, right: (left[:, None] * right).reshape(-1, left.shape[1]), factors)


def row_products(factors: Sequence[np.ndarray], coords: np.ndarray) -> np.ndarray:
    """Π_mode factors[mode][coords[:, mode]], of shape (n, rank)."""
    product = factors[0].take(coords[:, 0], axis=0)
    for mode in range(1, len(factors)):
        product *= factors[mode].take(coords[:, mode], axis=0)
    return product
