"""The model that needs no settings: simple estimates of each series, blended by a learned gate."""

import numpy as np

from netmend.streaming import memory as mem
from netmend.streaming.common import Common
from netmend.streaming.features import Scene, curves_at, describe, surprises
from netmend.streaming.gate import Gate
from netmend.streaming.groups import GROUPS, gravity, groups_of, hear
from netmend.streaming.misses import Misses
from netmend.streaming.profile import PeriodSearch, Profile
from netmend.streaming.settings import StreamSettings
from netmend.streaming.state import Stateful, extended
from netmend.streaming.trials import Demand, Trials

HALF_LIFE = 4000.0
CHUNK = 1024  # Cells described at a time, so that their descriptions stay in the cache.
LESSONS_A_SLOT = 128
NO_ROWS, NO_VALUES = np.empty(0, np.intp), np.empty(0)

Described = tuple[np.ndarray, np.ndarray, np.ndarray]


class Blend(Stateful):
    """See `tracker.OnlineModel` for what the public methods do."""

    UNSAVED = ("decay",)

    def __init__(self, settings: StreamSettings) -> None:
        half_life = settings.half_life or HALF_LIFE
        self.rng = np.random.default_rng([settings.seed, 0xB1])
        self.decay = mem.decay_table(half_life)
        self.memory = np.zeros((0, mem.COLUMNS))
        self.groups = np.zeros((0, GROUPS), np.int32)
        self.trails = np.zeros((0, 2))
        self.profile = Profile(settings.period, half_life)
        self.search = PeriodSearch(over=settings.period is not None)
        self.common = Common(half_life)
        self.gate = Gate(settings.interval, self.rng)
        self.trials = Trials()
        self.demand = Demand()
        self.misses = Misses(settings) if settings.expectile != 0.5 else None
        self.signed = False

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        self.memory = extended(self.memory[kept], len(coords))
        self.trails = extended(self.trails[kept], len(coords))
        self.groups = groups_of(coords)
        self.profile.rearrange(kept, len(coords), now)
        self.trials.renumber(kept)

    def take_period(self, period: int, now: int) -> None:
        """Stop searching, because the clock tells the length of a day."""
        self.search.over = True
        self.profile.restart(period, len(self.memory), now)

    def supported(self) -> np.ndarray:
        return self.memory[:, mem.COUNT] > 0

    def step(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not len(rows):
            return self.predict(now)
        self.demand.ask((now - self.memory[rows, mem.SEEN_AT]) * (self.memory[rows, mem.COUNT] > 0))
        self.signed = self.signed or bool(values.min() < 0)
        scene = self._scene(now)
        without = self.common.observe(self.memory, rows, values)
        curves = curves_at(scene, rows, self.memory, rows, without)
        surprise = surprises(scene, self.memory, rows, curves, values)
        peers = hear(self.groups, rows, surprise, self.trails)

        out = np.empty((3, len(self.memory)))
        self._estimate(scene, np.delete(np.arange(len(self.memory)), rows), peers, out)
        described = describe(scene, self.memory, rows, curves, peers[rows])
        out[:, rows] = self._answer(described)
        mem.pull_to_last(self.memory, rows, values, now, out[0])
        if self.misses is not None:
            self.misses.add(values - out[0, rows], out[1, rows] + out[2, rows])

        if scene.typical > 0:
            self._take_lessons(scene, rows, values, described)
            self._run_trials(scene, rows, values, without, peers)
            # Extra steps at first, since a young gate has the most to learn.
            for _ in range(1 + min(3, 1000 // (self.gate.steps + 1))):
                self.gate.train(self.rng)
        self._follow_the_day(now, rows, values)
        self.common.learn(self.memory, rows, values, curves[:, mem.COMMON].copy(), self.rng)
        mem.absorb(self.memory, rows, values, curves, described[1], now, self.decay)
        self.trials.renew(now, self.memory, rows, self.common.coefficients, self.rng)
        return self._tilted(out)

    def predict(self, now: int) -> np.ndarray:
        series = len(self.memory)
        out, silence = np.empty((3, series)), np.zeros((series, GROUPS, 2), np.float32)
        self._estimate(self._scene(now), np.arange(series), silence, out)
        mem.pull_to_last(self.memory, NO_ROWS, NO_VALUES, now, out[0])
        return self._tilted(out)

    def _scene(self, now: int) -> Scene:
        means = self.memory[:, mem.OFFSETS + mem.LONG_MEAN].copy()
        known = np.flatnonzero(self.supported())
        typical = float(np.abs(means).sum()) / max(len(known), 1)
        fine, broad = self.profile.at(now, means)
        return Scene(now, typical, fine, broad, gravity(self.groups, known, means, self.signed))

    def _estimate(self, scene: Scene, rows: np.ndarray, peers: np.ndarray, out: np.ndarray) -> None:
        for start in range(0, len(rows), CHUNK):
            part = rows[start : start + CHUNK]
            curves = curves_at(scene, part, self.memory, part, self.common.coefficients[None])
            described = describe(scene, self.memory, part, curves, peers.take(part, axis=0))
            out[:, part] = self._answer(described)

    def _answer(self, described: Described) -> np.ndarray:
        descriptions, centres, units = described
        answer = self.gate.answer(descriptions)
        answer *= units
        answer[0] += centres
        return answer

    def _tilted(self, out: np.ndarray) -> np.ndarray:
        """Move the values to the expectile, and leave the bounds where they are."""
        if self.misses is not None:
            out += np.outer([1, 1, -1], self.misses.expectile * (out[1] + out[2]))
        return out

    def _take_lessons(
        self, scene: Scene, rows: np.ndarray, values: np.ndarray, described: Described
    ) -> None:
        descriptions, centres, units = described
        count = min(len(rows), LESSONS_A_SLOT)
        some = np.argpartition(self.rng.random(len(rows)) / units, count - 1)[:count]
        gaps = scene.now - self.memory[rows[some], mem.SEEN_AT]
        self._remember(scene, (descriptions[some], centres[some], units[some]), values[some], gaps)

    def _run_trials(
        self,
        scene: Scene,
        rows: np.ndarray,
        values: np.ndarray,
        without: np.ndarray,
        peers: np.ndarray,
    ) -> None:
        trials = self.trials
        places = np.searchsorted(rows, trials.series) % len(rows)
        active = np.flatnonzero((rows[places] == trials.series) & (trials.ends >= scene.now))
        places, series, hearing = places[active], trials.series[active], trials.hearing[active]
        coefficients = np.where(hearing[:, :1], without[places], trials.coefficients[active])
        curves = curves_at(scene, series, trials.memory, active, coefficients)
        heard = peers[series] * hearing[..., None]
        described = describe(scene, trials.memory, active, curves, heard)
        gaps = scene.now - trials.memory[active, mem.SEEN_AT]
        self._remember(scene, described, values[places], gaps)

    def _remember(
        self, scene: Scene, described: Described, values: np.ndarray, gaps: np.ndarray
    ) -> None:
        descriptions, centres, units = described
        # Large misses count for more, as they do in a total, but not for everything.
        importance = np.minimum(units / scene.typical + 1e-6, 30) * self.demand.teach(gaps)
        self.gate.remember(descriptions, (values - centres) / units, importance, self.rng)

    def _follow_the_day(self, now: int, rows: np.ndarray, values: np.ndarray) -> None:
        means = self.memory[rows, mem.OFFSETS + mem.LONG_MEAN]
        sizes = self.memory[rows, mem.ERRORS + mem.LONG_MEAN] + mem.TINY
        varied = sizes > mem.TINY
        # One spike must not come back every day.
        beats = np.minimum(np.maximum((values - means) / sizes, -5), 5)
        if not self.search.over:
            period = self.search.add(now, beats[varied].mean() if varied.any() else np.nan)
            if period and period != self.profile.period:
                self.profile.restart(period, len(self.memory), now)
        self.profile.add(now, rows, np.where(varied, means + beats * sizes, values))
