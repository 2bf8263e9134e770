"""`netmend serve`: learn each slot once it is complete. Warming up and catching up are the same."""

import logging
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from netmend.api.serve.intake import Intake
from netmend.api.serve.learner import Learner, summed
from netmend.api.serve.survey import survey
from netmend.errors import NetmendError, check_whole
from netmend.parsing.durations import SECOND, parse_duration, show_duration
from netmend.parsing.options import Reading, listed
from netmend.run.shutdown import Shutdown, Stopping
from netmend.sinks.exposition import Exporter
from netmend.sinks.openmetrics import metric_name
from netmend.sources.prometheus.client import Unavailable
from netmend.sources.prometheus.source import Prometheus, present

BATCH_SLOTS, BATCH_SAMPLES = 1024, 500_000  # The most in one poll, while catching up.
STALE_AFTER = 3  # Steps since the latest slot was due.
LONGEST_RETRY = 10 * SECOND
log = logging.getLogger("netmend.serve")


@dataclass(frozen=True)
class Options:
    """The command's flags. `settings` go to `Stream`."""

    step: str | None = None
    counter: bool | None = None
    sum_by: list[str] | None = None
    history: str = "2d"
    delay: str | None = None
    checkpoint: str | None = None
    checkpoint_every: str = "5min"
    max_series: int = 50_000
    settings: dict[str, Any] = field(default_factory=dict)


class Service:
    def __init__(self, source: Prometheus, options: Options) -> None:
        check_whole("--max-series", options.max_series)
        history = _length(options.history, "--history")
        self._save_every = _length(options.checkpoint_every, "--checkpoint-every") / SECOND
        self.source, self.options = source, options
        self.exporter, self.shutdown = Exporter(), Shutdown()
        self.learner = self._learner()
        self.step = self.learner.survey.step
        # A sample bears the time at which its scrape began, and a scrape may last a whole interval.
        found = self.learner.survey
        delay = found.poll if options.delay is None else _length(options.delay, "--delay")
        self.delay = found.slotter.horizon + delay
        self.name = self._name()
        # `done` is the time of the last slot dealt with.
        self.done = self.learner.tick or self._due() - max(history // self.step, 1) * self.step
        self.intake = Intake(source, found, self.done // self.step + 1)
        self._saved, self._saved_at = self.learner.tick, -float("inf")
        self._publish()

    def run(self, address: str) -> None:
        """Serve until SIGTERM or SIGINT. The checkpoint is then brought up to date."""
        with self.shutdown.on_signals(), self.exporter.listening(address) as url:
            log.info("Serving %s at %s, in slots of %s.", self.name, url, show_duration(self.step))
            try:
                self._loop()
            except Stopping:
                self.save()

    def poll(self, until: int) -> None:
        """Learn the next batch of the slots up to the time `until`."""
        began, first = time.perf_counter(), self.done // self.step + 1
        room = BATCH_SAMPLES // max(self.intake.samples_in_slot, 1)
        count = min((until - self.done) // self.step, max(room, 1), BATCH_SLOTS)
        slots = self.intake.slots(first, first + count)
        names = self.learner.admit(list(self.intake.labels), ~np.isnan(slots).all(axis=0))
        for values in slots:
            with self.shutdown.deferred():
                self.learner.learn(self.done + self.step, names, values)
                self.done += self.step
        self._publish()
        self._show(failing=False, step_seconds=time.perf_counter() - began)

    def save(self) -> None:
        if self.options.checkpoint is not None and self.learner.tick != self._saved:
            with self.shutdown.deferred():
                self.learner.save(self.options.checkpoint)
                self._saved, self._saved_at = self.learner.tick, time.monotonic()

    def _loop(self) -> None:
        proven, complaint = False, None
        while True:
            if (due := self._due()) <= self.done:
                time.sleep(max(self.done + self.step + self.delay - present(), 0) / SECOND)
                continue
            try:
                self.poll(due)
                if time.monotonic() - self._saved_at >= self._save_every:
                    self.save()
            except NetmendError as error:
                # A wrong flag shows at the first poll. Anything later may mend itself.
                if not (proven or isinstance(error, Unavailable)):
                    raise
                if str(error) != complaint:
                    log.warning("Will try again: %s.", complaint := str(error))
                self._show(failing=True, errors=self.exporter.page.errors + 1)
                time.sleep(min(self.step, LONGEST_RETRY) / SECOND)
            else:
                if complaint is not None:
                    log.info("Working again.")
                proven, complaint = True, None

    def _due(self) -> int:
        """The time of the latest slot whose samples are all in."""
        latest = present() - self.delay
        return latest - (latest - self.learner.survey.origin) % self.step

    def _learner(self) -> Learner:
        options = self.options
        step = options.step and show_duration(parse_duration(options.step))
        asked = {"query": self.source.selector, "step": step, "counter": options.counter}
        asked |= options.settings
        if options.checkpoint is not None and Path(options.checkpoint).exists():
            return Learner.resume(options.checkpoint, asked, options.max_series)
        reading = Reading(step=options.step, counter=options.counter)
        found = survey(self.source, reading, present(), options.max_series)
        return Learner.start(found, options.settings, asked, options.max_series)

    def _name(self) -> str:
        found, sum_by = self.learner.survey, self.options.sum_by
        if unknown := [key for key in sum_by or () if key not in found.keys]:
            raise NetmendError(
                f"cannot sum by {listed(unknown)}: the labels are {listed(found.keys)}"
            )
        derived = ["increase"] * found.counter + ["summed"] * (sum_by is not None)
        return metric_name(self.source.name or found.metric, derived)

    def _publish(self) -> None:
        learner, latest = self.learner, self.learner.latest()
        if latest is not None and self.options.sum_by is not None:
            latest = summed(latest, self.options.sum_by)
        self._show(
            name=self.name,
            latest=latest,
            tick=learner.tick,
            fresh_until=self.done + self.delay + STALE_AFTER * self.step,
            slots=learner.stream.counts.slots,
            measurements=learner.stream.counts.measured,
            series=len(learner.stream.series),
            refused=learner.refused,
        )

    def _show(self, **changes: Any) -> None:
        self.exporter.page = replace(self.exporter.page, **changes)


def _length(text: str, flag: str) -> int:
    """A length of time that may be zero."""
    return 0 if text.strip() in ("0", "0s") else parse_duration(text, flag)
