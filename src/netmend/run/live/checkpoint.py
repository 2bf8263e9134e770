"""A stream's checkpoint: its keys, and the migration of earlier formats.

The header has `settings`, `roster`, `shape`, `columns`, `stream`, `clock`, `counts`, `state` and
`owner`. The arrays of the last two are stored beside it, as `state.<key>` and `owner.<key>`.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from netmend.errors import NetmendError
from netmend.models.online import format_1
from netmend.models.online.joint import JointTracker
from netmend.models.online.settings import StreamSettings
from netmend.models.online.state import keys, restore, state_of
from netmend.run.live.roster import Roster
from netmend.storage import PathLike, load_archive, save_archive

FORMAT_VERSION = 2
CLOCK_KEYS = keys("step slot tick dated timed early")
COUNT_KEYS = keys("slots skipped measured repeated late")
CORE_KEYS = keys("period leapt_at ceilings")

AnyCore = TypeVar("AnyCore")


def write_checkpoint(path: PathLike, core: Any, owner: Mapping[str, Any]) -> None:
    header: dict[str, Any] = {
        "settings": core.settings.to_plain(),
        "roster": [core.roster.lineup.names, core.roster.lineup.nodes],
        "shape": core.shape,
        "columns": len(core.trackers),
    }
    for name, part, own in _plain_parts(core):
        header[name] = {key: getattr(part, attribute) for key, attribute in own.items()}
    arrays: dict[str, np.ndarray] = {}
    for name, values in (("state", state_of(core.joint) if core.joint else {}), ("owner", owner)):
        header[name] = {k: v for k, v in values.items() if not isinstance(v, np.ndarray)}
        arrays |= {f"{name}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}
    save_archive(path, "checkpoint", FORMAT_VERSION, header, arrays)


def read_checkpoint(
    path: PathLike, new_core: Callable[[StreamSettings], AnyCore]
) -> tuple[AnyCore, dict[str, Any]]:
    header, arrays = load_archive(path, "checkpoint", FORMAT_VERSION)
    try:
        if first_format := header["version"] == 1:
            header, arrays = _from_format_1(header, arrays)
        core: Any = new_core(StreamSettings.from_plain(header["settings"]))
        core.roster = Roster(*header["roster"])
        core.shape = header["shape"] and tuple(header["shape"])
        for name, part, own in _plain_parts(core):
            for key, attribute in own.items():
                setattr(part, attribute, header[name][key])
        if header["columns"]:
            core.joint = JointTracker(core.settings, header["columns"])
            state = _section("state", header, arrays)
            restore(core.joint, _migrated(core, state) if first_format else state)
        return core, _section("owner", header, arrays)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise NetmendError(f"{path} is damaged: it lacks or misstates {error}") from error


def _plain_parts(core: Any) -> list[tuple[str, Any, dict[str, str]]]:
    return [
        ("stream", core, CORE_KEYS),
        ("clock", core.clock, CLOCK_KEYS),
        ("counts", core.counts, COUNT_KEYS),
    ]


def _section(name: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> dict[str, Any]:
    own = {k.removeprefix(f"{name}."): v for k, v in arrays.items() if k.startswith(f"{name}.")}
    return dict(header[name]) | own


def _from_format_1(
    header: dict[str, Any], arrays: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    added = {
        "columns": header["trackers"],
        "stream": {"period": header["period"], "leapt_at": None, "ceilings": True},
    }
    return header | added, {f"state.{key}": array for key, array in arrays.items()}


def _migrated(core: Any, old: Mapping[str, Any]) -> dict[str, Any]:
    joint = core.joint
    joint.rearrange(np.arange(0), core.coords, core.clock.slot)
    for tracker, day in zip(joint.trackers, format_1.day_of(old), strict=False):
        tracker.model.seasons.take_day(day, len(core.coords), core.clock.slot + 1)
    return format_1.migrated(old, state_of(joint), len(joint.trackers))
