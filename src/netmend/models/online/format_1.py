"""The online models' state in a checkpoint of format 1, brought to format 2.

The CP solvers only have new keys. The blend has six more estimates. Each starts as a copy of the
old one most like it, in the memory and in the gate, so that the fills go on as they were.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_RENAMED = {
    "health.": "watch.",
    "model.block_sums": "model.trails",
    "model.measured_at": "model.heard_at",
    "model.seasons.daily.day": "model.profile.period",
    "model.seasons.daily.": "model.profile.",
    "model.seasons.search.signal": "model.search.pulse",
    "model.seasons.search.": "model.search.",
    "model.low_rank.": "model.common.",
    "model.gate.examples": "model.gate.lessons",
    "model.gap_weights.": "model.demand.",
    "model.residuals": "model.misses",
    "model.usual_error": "model.usual_miss",
}
_ADDED = "capped", "tops", "ceilings", "model.holdout", "model.real_stretch", "model.seasons.weekly"
_OLD = 16
_LIKE_WEEKLY, _LIKE_TIED = [5, 7, 7], [4, 1, 3]
_SOURCES = np.array([*range(_OLD), *_LIKE_WEEKLY, *_LIKE_TIED])
_HIDDEN, _INPUTS, _OUTPUTS = 32, 66, 23


def migrated(old: Mapping[str, Any], fresh: Mapping[str, Any], columns: int) -> dict[str, Any]:
    """`fresh` is the state of a new stream with these series and this day, for what `old` lacks."""
    state = dict(fresh)
    for column in range(columns):
        prefix = f"columns.{column}."
        own = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
        room = len(own.get("model.gate.examples", ()))
        for key in own:
            if not key.startswith(_ADDED):
                own[key] = old[f"{column}.{_old_key(key)}"]
        own["health.records"] = _records(own["health.records"])
        if "model.memory" in own:
            _start_ties(state, own["model.memory"], slice(column, None, columns))
            _widen_blend(own, fresh[f"{prefix}model.seasons.daily.waiting"].shape[1], room)
            own["model.real_stretch.factors"][:] = old[f"{column}.model.gate.stretch"]
        state |= {prefix + key: value for key, value in own.items()}
    return state


def day_of(old: Mapping[str, Any]) -> list[int]:
    """The slots in a day that each column had found, or 0."""
    return [day for key, day in old.items() if key.endswith(".model.profile.period")]


def _old_key(key: str) -> str:
    new = next((new for new in _RENAMED if key.startswith(new)), "")
    return _RENAMED.get(new, "") + key.removeprefix(new)


def _records(records: np.ndarray) -> np.ndarray:
    """No run of low values, a floor of 0, and every measurement at the present scale."""
    return np.vstack([records, np.zeros_like(records[:2]), records[:1]])


def _start_ties(state: dict[str, Any], memory: np.ndarray, numbers: slice) -> None:
    means = memory[:, _LIKE_TIED]
    state["ties.baselines"][numbers] = np.sign(means) * np.sqrt(np.abs(means))
    state["ties.counts"][numbers] = np.minimum(memory[:, 76], 8)


def _widen_blend(own: dict[str, Any], wait: int, room: int) -> None:
    memory = own["model.memory"]
    own["model.memory"] = memory = memory.take(_widened(4, memory.shape[1]), axis=1)
    memory[:, len(_SOURCES) - len(_LIKE_TIED) : len(_SOURCES)] = 0  # Ties need no offset.

    settled = own["model.seasons.daily.settled"] + own["model.seasons.daily.waiting"]
    own["model.seasons.daily.settled"] = settled
    own["model.seasons.daily.waiting"] = np.zeros((2, wait, settled.shape[2]), np.float32)
    own["model.seasons.search.signal"] = own["model.seasons.search.signal"].astype(np.float32)

    own["model.gate.weights"] = _gate_weights(own["model.gate.weights"])
    own["model.gate.moments"] = np.stack(
        [_gate_weights(m, True) for m in own["model.gate.moments"]]
    )
    # The old examples never saw the new estimates, but keep a young store from being overlearned.
    examples = own["model.gate.examples"][: min(own["model.gate.stored"], room)]
    inputs, rest = examples[:, :_INPUTS], examples[:, _INPUTS:]
    untied = np.full((len(examples), 2), [2 / 3, 0])
    wide = np.hstack([inputs[:, _widened(3, _INPUTS)], untied, rest[:, _widened(1, rest.shape[1])]])
    own["model.gate.examples"] = np.zeros((room, wide.shape[1]), np.float16)
    own["model.gate.examples"][: len(wide)] = wide.clip(-6e4, 6e4)
    own["model.gate.stored"] = len(wide)


def _gate_weights(flat: np.ndarray, copied: bool = False) -> np.ndarray:
    """New inputs count for nothing at first, unless `copied`, as Adam's moments must be."""
    first = flat[: _INPUTS * _HIDDEN].reshape(_INPUTS, _HIDDEN)
    second = flat[_INPUTS * _HIDDEN :].reshape(_HIDDEN, _OUTPUTS)
    sources = np.append(_widened(3, _INPUTS), [_INPUTS - 1] * 2)
    original = np.isin(np.arange(len(sources)), np.unique(sources, return_index=True)[1])
    first = first[sources] * (original | copied)[:, None]
    return np.concatenate([first, second[:, _widened(1, _OUTPUTS)]], axis=None)


def _widened(runs: int, length: int) -> np.ndarray:
    """The old place of each entry, in a row that starts with so many runs of one an estimate."""
    starts = _OLD * np.arange(runs)[:, None]
    return np.append(starts + _SOURCES, np.arange(runs * _OLD, length))
