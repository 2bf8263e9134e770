"""A `Stream` of Prometheus series: their names in it, the limit on them, and the checkpoint."""

import json
import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np

from netmend.api.serve.survey import Survey
from netmend.api.stream import Stream
from netmend.errors import NetmendError
from netmend.models.online.settings import MAX_VALUE
from netmend.models.result import Estimate
from netmend.parsing.durations import SECOND
from netmend.sinks.exposition import Latest
from netmend.slots.lifespans import recently_retired
from netmend.slots.sums import sum_groups
from netmend.sources.prometheus.samples import NAME, Labels
from netmend.status import Status
from netmend.storage import PathLike

# Unless told otherwise, a series turns inactive after the longer of these two silences.
PATIENCE, PATIENCE_SLOTS = 3600 * SECOND, 30
log = logging.getLogger("netmend.serve")

Name = tuple[str, str, str]


class Learner:
    """The stream's own clock says which slot comes next, so none is learned twice or left out."""

    def __init__(self, stream: Stream, max_series: int) -> None:
        self.stream, self.max_series = stream, max_series
        self.survey = Survey(**stream.metadata["survey"])
        self.refused = 0  # Series in the latest samples that the stream had no room for.
        saved = stream.metadata.pop("latest", None)
        self._estimate: Estimate | None = saved and Estimate(*map(np.array, saved))
        self._listed: list[Labels] = []
        self._names: list[Name | None] = []
        self._labels: dict[Name, dict[str, str]] = {}

    @classmethod
    def start(
        cls, survey: Survey, settings: dict[str, Any], asked: dict[str, Any], max_series: int
    ) -> "Learner":
        """`settings` are the stream's. `asked` is what a later run must repeat to resume it."""
        if settings.get("max_gap") is None:
            settings = settings | {"max_gap": max(PATIENCE // survey.step, PATIENCE_SLOTS)}
        stream = Stream(every=timedelta(microseconds=survey.step), **settings)
        stream.metadata = {"survey": asdict(survey), "asked": asked}
        return cls(stream, max_series)

    @classmethod
    def resume(cls, path: PathLike, asked: dict[str, Any], max_series: int) -> "Learner":
        stream = Stream.load(path)
        if "survey" not in stream.metadata:
            raise NetmendError(f"{path} is not a checkpoint of netmend serve; name another file")
        if "interval" in stream.metadata["survey"]:
            _from_format_1(stream)
        for option, now in asked.items():
            if now != (was := stream.metadata["asked"].get(option)):
                flag = "--" + option.replace("_", "-")
                raise NetmendError(
                    f"{path} was made {f'without {flag}' if was is None else f'with {flag} {was}'}"
                    "; do the same, or start afresh with another --checkpoint"
                )
        return cls(stream, max_series)

    def save(self, path: PathLike) -> None:
        """The latest slot goes in too, so that a restart leaves no hole in what is served."""
        self.stream.metadata["latest"] = [part.tolist() for part in self._estimate or ()] or None
        try:
            self.stream.save(path)
        finally:
            del self.stream.metadata["latest"]

    @property
    def tick(self) -> int | None:
        """The time of the last slot learned."""
        time = self.stream.time
        return None if time is None else int(time.astype("M8[us]").astype(np.int64))

    def admit(self, labels: list[Labels], measured: np.ndarray) -> dict[int, Name]:
        """By number, the name of each `measured` series that the stream has or has room for."""
        # Lists of the same objects compare at once, while hashing each is slow.
        if labels != self._listed:
            named = dict(zip(self._listed, self._names, strict=True))
            self._listed, self._names = (
                labels,
                [named.get(own) or self._name(own) for own in labels],
            )
        wanted = np.flatnonzero(measured).tolist()
        admitted = {number: name for number in wanted if (name := self._names[number])}
        if len(series := self.stream.series) + len(admitted) > self.max_series:
            known = set(series)
            new = [number for number, name in admitted.items() if name not in known]
            for number in new[max(self.max_series - len(known), 0) :]:
                del admitted[number]
        if len(admitted) < len(wanted) and not self.refused:
            log.warning(
                "%d series are left out, being past --max-series or of another metric.",
                len(wanted) - len(admitted),
            )
        self.refused = len(wanted) - len(admitted)
        return admitted

    def learn(self, tick: int, names: dict[int, Name], values: np.ndarray) -> None:
        """One slot. `values` has an entry for each series that `admit` was given."""
        numbers = np.flatnonzero(np.abs(values) <= MAX_VALUE)
        measured = zip(numbers.tolist(), values[numbers].tolist(), strict=True)
        slot = {names[number]: value for number, value in measured if number in names}
        # The stream begins with its first measurement; from then on an empty slot is a gap.
        if slot or self.tick is not None:
            filled = self.stream.update(slot, np.datetime64(tick, "us"))
            (estimate,) = filled.mended.estimates.values()
            self._estimate = Estimate(*(part[:, 0] for part in estimate))

    def latest(self) -> Latest | None:
        if self._estimate is None:
            return None
        ages = self.stream.ages()
        self._labels = {name: self._labels.get(name) or _labels_of(name) for name in ages}
        seconds = np.fromiter(ages.values(), float) * (self.survey.step / SECOND)
        return Latest(list(self._labels.values()), self._estimate, seconds)

    def _name(self, labels: Labels) -> Name | None:
        """A stream relates series by the first and last parts of their names, and trims each part.

        JSON keeps every label as it is, and three parts hold any set of labels.
        """
        # A selector with no name in it may come to match another metric.
        if dict(labels).get(NAME, self.survey.metric) != self.survey.metric:
            return None
        rest = {key: label for key, label in labels if key != NAME}
        pair = [{key: rest.pop(key)} if key in rest else {} for key in self.survey.keys[:2]]
        first, last = [*pair, {}, {}][:2]
        return json.dumps(first), json.dumps(rest), json.dumps(last)


def summed(latest: Latest, keys: list[str]) -> Latest:
    """The sums over every label but `keys`. A sum is as old as its oldest active member."""
    numbers: dict[tuple[tuple[str, str], ...], int] = {}
    kept = (tuple((key, own[key]) for key in keys if key in own) for own in latest.labels)
    group = np.array([numbers.setdefault(own, len(numbers)) for own in kept])
    missed = recently_retired(latest.estimate.status, latest.ages, SECOND)
    estimate = sum_groups(latest.estimate, group, None, missed)
    active = latest.estimate.status != Status.INACTIVE
    oldest, newest = np.zeros(len(numbers)), np.full(len(numbers), np.inf)
    np.maximum.at(oldest, group[active], latest.ages[active])
    np.minimum.at(newest, group, latest.ages)
    return Latest(list(map(dict, numbers)), estimate, np.maximum(oldest, newest))


def _from_format_1(stream: Stream) -> None:
    """Its slots lay on round times, and one of several scrapes bore the time of its end."""
    old = stream.metadata["survey"]
    binned = old["step"] > 1.25 * old["interval"]
    stream.metadata["survey"] = {key: old[key] for key in old.keys() - {"interval"}}
    stream.metadata["survey"] |= {"origin": 0, "poll": old["interval"], "binned": binned}
    if binned and not old["counter"] and stream.time is not None:
        stream._core.clock.tick -= old["step"]


def _labels_of(name: Name) -> dict[str, str]:
    return {key: label for part in name for key, label in json.loads(part).items()}
