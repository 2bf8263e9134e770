"""Everything an online model remembers, as plain arrays and JSON."""

from typing import Any, ClassVar

import numpy as np


class Stateful:
    """Its attributes are arrays, generators, other `Stateful` parts, or values that JSON keeps.

    A checkpoint takes all of them, so that a new attribute cannot be left out by mistake.
    """

    # Attributes that the constructor rebuilds from the settings.
    UNSAVED: ClassVar[tuple[str, ...]] = ()

    def dump(self, prefix: str, plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for name, value in self._saved():
            if isinstance(value, Stateful):
                value.dump(f"{prefix}{name}.", plain, arrays)
            elif isinstance(value, np.ndarray):
                arrays[prefix + name] = value
            elif isinstance(value, np.random.Generator):
                plain[prefix + name] = value.bit_generator.state
            else:
                plain[prefix + name] = value

    def restore(self, prefix: str, plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        """Take over what `dump` gave, in an object built from the same settings."""
        for name, value in self._saved():
            if isinstance(value, Stateful):
                value.restore(f"{prefix}{name}.", plain, arrays)
            elif isinstance(value, np.ndarray):
                setattr(self, name, arrays[prefix + name])
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = plain[prefix + name]
            else:
                setattr(self, name, plain[prefix + name])

    def _saved(self) -> list[tuple[str, Any]]:
        return [item for item in vars(self).items() if item[0] not in self.UNSAVED]


def rearranged(array: np.ndarray, kept: np.ndarray, length: int) -> np.ndarray:
    """The rows `kept`, which ascend, then rows of zeros up to `length`.

    It is the start of a longer array, so that series which arrive one by one cost no copy each.
    """
    room = array if array.base is None else array.base
    if len(kept) < len(array) or np.shape(room)[1:] != array.shape[1:]:
        room = array = array[kept]
    if len(room) < length:
        room = np.zeros((roomy(length, len(array)), *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    return room[:length]


def roomy(length: int, before: int) -> int:
    """Room for three more such steps, or a quarter more. An array filled at once gets no spare."""
    spare = max(3 * (length - before), length // 4)
    return max(length, min(4 * before, length + spare))
