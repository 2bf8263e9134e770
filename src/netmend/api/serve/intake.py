"""A server's samples, fetched once each and handed to the slotter."""

from itertools import compress

import numpy as np

from netmend.api.serve.survey import Survey
from netmend.parsing.numbers import Numbers
from netmend.slots.backlog import Backlog
from netmend.slots.samples import Samples
from netmend.slots.slotter import KEPT_READINGS, KEPT_SLOTS
from netmend.sources.prometheus.samples import Labels, fetch
from netmend.sources.prometheus.source import Prometheus


class Intake:
    """`labels` numbers the series. The server keeps the past, so none of this need be saved."""

    def __init__(self, source: Prometheus, survey: Survey, first: int) -> None:
        """`first` is the first slot that will be asked for."""
        self.source, self.survey, self.slotter = source, survey, survey.slotter
        self.labels: dict[Labels, int] = {}
        self.samples_in_slot = survey.samples_in_slot
        self._seen = np.arange(0)
        self._backlog = Backlog(self.slotter)
        # Earlier samples show each series' phase and, of a counter, its rate.
        self._fetched = (
            survey.origin + (first - 1) * survey.step - (KEPT_READINGS + 1) * survey.poll
        )

    def slots(self, first: int, stop: int) -> np.ndarray:
        """Shape (slots, series), with NaN for missing."""
        survey, backlog, after = self.survey, self._backlog, self._fetched
        until = survey.origin + (stop - 1) * survey.step + self.slotter.horizon
        scraped = fetch(self.source.client, self.source.selector, after, until, until - after)
        self._fetched = until
        in_slot = len(scraped.ticks) * survey.step // (until - after)
        self.samples_in_slot = max(in_slot, survey.samples_in_slot)
        self._forget(first)
        numbers = np.array(
            [self.labels.setdefault(own, len(self.labels)) for own in scraped.labels], int
        )
        self._seen = np.pad(self._seen, (0, len(self.labels) - len(self._seen)))
        self._seen[numbers] = stop
        values = {survey.metric: Numbers(scraped.values)}
        samples = Samples(numbers[scraped.series].astype(np.int32), scraped.ticks, values)
        backlog.add(samples, backlog.place(samples))
        ((series, slots, (floats, _), _),), needed = backlog.close(first, stop)
        backlog.keep(needed)
        matrix = np.full((stop - first, len(self.labels)), np.nan)
        matrix[slots - first, series] = floats
        return matrix

    def _forget(self, now: int) -> None:
        kept = self._seen > now - KEPT_SLOTS
        kept[self._backlog.samples.series] = True
        if not kept.all():
            self._backlog.keep_series(kept)
            self.labels = {own: n for n, own in enumerate(compress(self.labels, kept))}
            self._seen = self._seen[kept]
