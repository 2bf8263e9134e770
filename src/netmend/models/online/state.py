"""What the online models remember, under the keys that checkpoints of format 2 give it.

`KEYS` is the format: for each part, the key of each attribute that changes as it learns. An
attribute may be renamed, but a key, or the layout of its array, only with a new format.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from netmend.models.online.calibration import BoundStretch
from netmend.models.online.ensemble import OnlineEnsemble
from netmend.models.online.gate import GatingNetwork
from netmend.models.online.health import SeriesHealth
from netmend.models.online.holdouts import GapWeights, Holdouts
from netmend.models.online.joint import JointTracker
from netmend.models.online.low_rank import OnlineLowRank
from netmend.models.online.newton import Newton
from netmend.models.online.period_search import PeriodSearch
from netmend.models.online.profile import SeasonalProfile
from netmend.models.online.relatives import RelativeSearch
from netmend.models.online.residuals import RecentResiduals
from netmend.models.online.seasons import Seasons
from netmend.models.online.sgd import Sgd
from netmend.models.online.ties import OnlineTies
from netmend.models.online.tracker import Tracker
from netmend.models.online.window import SlotWindow


def keys(text: str) -> dict[str, str]:
    """From words of the form `key=attribute`, or just `key` while the two agree."""
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in text.split()}


_CP = (
    "rng nodes node_seen cuts coords coefficients scale signed slots usual_error residuals "
    "latest movement"
)
KEYS: dict[type, dict[str, str]] = {
    JointTracker: keys("columns=trackers ties"),
    Tracker: keys("model health mortal capped tops ceilings signed now fills"),
    SeriesHealth: keys("records resolution"),
    OnlineEnsemble: keys(
        "rng memory known means groups block_sums=decayed peers measured_at seasons low_rank gate "
        "holdout_stretch real_stretch holdouts gap_weights residuals signed"
    ),
    Seasons: keys("daily weekly search"),
    SeasonalProfile: keys("day settled waiting anchor position"),
    PeriodSearch: keys("over signal latest next_look candidate"),
    OnlineLowRank: keys("slots coefficients moments"),
    GatingNetwork: keys("weights moments examples=packed_examples stored steps"),
    BoundStretch: keys("factors"),
    Holdouts: keys("memory coefficients baselines visible lost series ends"),
    GapWeights: keys("asked taught"),
    RecentResiduals: keys("recent count next_summary reaches expectile"),
    OnlineTies: keys(
        "baselines expected counts variances spread silences dropped relatives blocks covariances "
        "precisions slots measured_at weight"
    ),
    RelativeSearch: keys(
        "scores known nearest strengths written next_search searched placed whole"
    ),
    Sgd: keys(_CP),
    Newton: keys(f"{_CP} half_life window past pull stepped noise least_noise credit faded_at"),
    SlotWindow: keys("starts series values coefficients"),
}


def state_of(part: Any) -> dict[str, Any]:
    """Arrays and values that JSON keeps, by keys such as `columns.0.model.gate.weights`."""
    return {key: getattr(holder, name) for key, holder, name in _leaves(part)}


def restore(part: Any, state: Mapping[str, Any]) -> None:
    """Take over what `state_of` gave, in a part built from the same settings."""
    for key, holder, name in _leaves(part):
        setattr(holder, name, state[key])


def _leaves(part: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    for key, name in KEYS[type(part)].items():
        value = vars(part).get(name)
        if type(value) in KEYS:
            yield from _leaves(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and type(value[0]) in KEYS:
            for number, item in enumerate(value):
                yield from _leaves(item, f"{prefix}{key}.{number}.")
        elif isinstance(value, np.random.Generator):
            yield prefix + key, value.bit_generator, "state"
        else:
            yield prefix + key, part, name
