"""The model that needs no settings: simple estimates of each series, blended by a learned gate."""

import numpy as np

from netmend.compute.threads import serial_blas, thread_map
from netmend.models.online import memory as mem
from netmend.models.online.common import Common
from netmend.models.online.features import Scene, curves_at, describe, surprises
from netmend.models.online.gate import Gate
from netmend.models.online.groups import GROUPS, gravity, groups_of, hear
from netmend.models.online.misses import Misses
from netmend.models.online.profile import PeriodSearch, Profile
from netmend.models.online.pull import pull_to_last
from netmend.models.online.settings import StreamSettings
from netmend.models.online.state import Stateful, rearranged
from netmend.models.online.trials import Demand, Trials

HALF_LIFE = 4000.0
CHUNK = 2048  # Cells described at a time, so that their descriptions stay in the cache.
LESSONS_A_SLOT = 128
NOTHING_MEASURED = np.empty(0, np.intp), np.empty(0), np.empty((0, mem.CURVES))

Described = tuple[np.ndarray, np.ndarray, np.ndarray]


class Blend(Stateful):
    """See `tracker.OnlineModel` for what the public methods do."""

    UNSAVED = ("decay",)

    def __init__(self, settings: StreamSettings) -> None:
        half_life = settings.half_life or HALF_LIFE
        self.rng = np.random.default_rng([settings.seed, 0xB1])
        self.decay = mem.decay_table(half_life)
        self.memory = np.zeros((0, mem.COLUMNS))
        # Two columns of the memory again, since every slot reads them for all series.
        self.known, self.means = np.zeros(0, bool), np.zeros(0)
        self.groups = np.zeros((0, GROUPS), np.int32)
        self.trails = np.zeros((0, 2))
        # What each series heard from its groups in the latest slot with measurements.
        self.peers, self.heard_at = np.zeros((0, GROUPS, 2), np.float32), -1
        self.profile = Profile(settings.period, half_life)
        self.search = PeriodSearch(over=settings.period is not None)
        self.common = Common(half_life)
        self.gate = Gate(settings.interval, self.rng)
        self.trials = Trials()
        self.demand = Demand()
        self.misses = Misses(settings) if settings.expectile != 0.5 else None
        self.signed = False

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        before = len(self.memory)
        for name in ("memory", "trails", "peers", "known", "means"):
            setattr(self, name, rearranged(getattr(self, name), kept, len(coords)))
        self.groups = groups_of(coords)
        self.profile.rearrange(kept, before, len(coords), now)
        if len(kept) < before:
            self.trials.renumber(kept)

    def take_period(self, period: int, now: int) -> None:
        """Stop searching, because the clock tells the length of a day."""
        self.search.over = True
        self.profile.restart(period, len(self.memory), now)

    def rewind(self, now: int) -> None:
        np.minimum(self.memory[:, mem.SEEN_AT], now, out=self.memory[:, mem.SEEN_AT])
        self.trials.ends[:] = self.heard_at = -1
        self.search.latest, self.search.next_look = now, min(self.search.next_look, now + 512)

    def supported(self) -> np.ndarray:
        return self.known

    def step(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not len(rows):
            return self.predict(now)
        self.demand.ask((now - self.memory[rows, mem.SEEN_AT]) * self.known[rows])
        self.signed = self.signed or bool(values.min() < 0)
        scene = self._scene(now)
        without = self.common.observe(self.memory, rows, values)
        curves = curves_at(scene, rows, self.memory, rows, without)
        surprise = surprises(scene, self.memory, rows, curves, values)
        peers = hear(self.groups, rows, surprise, self.trails)

        out, centres, units = self._estimate(scene, peers, rows, values, curves)
        expected, below, above = out.take(rows, axis=1)
        self.gate.calibrate(values - expected, below, above)
        if self.misses is not None:
            self.misses.add(values - expected, below + above)

        if scene.typical > 0:
            count = min(len(rows), LESSONS_A_SLOT)
            some = np.argpartition(self.rng.random(len(rows)) / units[rows], count - 1)[:count]
            self._take_lessons(scene, rows[some], values[some], curves[some], peers)
            self._run_trials(scene, rows, values, without, peers)
            # Extra steps at first, since a young gate has the most to learn.
            for _ in range(1 + min(3, 1000 // (self.gate.steps + 1))):
                self.gate.train(self.rng)
        self._follow_the_day(now, rows, values)
        self.common.learn(self.memory, rows, values, curves[:, mem.COMMON].copy(), self.rng)
        mem.absorb(self.memory, rows, values, curves, centres[rows], now, self.decay)
        self.known[rows], self.means[rows] = True, self.memory[rows, mem.OFFSETS + mem.LONG_MEAN]
        self.trials.renew(now, self.memory, rows, self.common.coefficients, self.rng)
        if scene.typical == 0:  # Before the first measurements there was nothing to go on.
            return self.predict(now)
        self.peers, self.heard_at = peers, now
        return self._tilted(out)

    def predict(self, now: int) -> np.ndarray:
        # The gate takes silence for a blackout, and then distrusts the low-rank model.
        peers = self.peers if now == self.heard_at else np.zeros_like(self.peers)
        return self._tilted(self._estimate(self._scene(now), peers, *NOTHING_MEASURED)[0])

    def _scene(self, now: int) -> Scene:
        means, known = self.means, np.flatnonzero(self.known)
        typical = float(np.abs(means).sum()) / max(len(known), 1)
        fine, broad = self.profile.at(now, means)
        return Scene(now, typical, fine, broad, gravity(self.groups, known, means, self.signed))

    def _estimate(
        self,
        scene: Scene,
        peers: np.ndarray,
        rows: np.ndarray,
        values: np.ndarray,
        measured_curves: np.ndarray,
    ) -> Described:
        """Every series' estimates, consensus and unit. A measured cell's omit its own value."""
        series = len(self.memory)
        out, centres, units = np.empty((3, series)), np.empty(series), np.empty(series)

        def estimate_chunk(start: int) -> None:
            part, numbers = (
                slice(start, start + CHUNK),
                np.arange(start, min(start + CHUNK, series)),
            )
            measured = slice(*rows.searchsorted([start, start + CHUNK]))
            curves = curves_at(scene, numbers, self.memory, numbers, self.common.coefficients[None])
            curves[rows[measured] - start] = measured_curves[measured]
            described, centres[part], units[part] = describe(
                scene, self.memory, numbers, curves, peers[part]
            )
            np.multiply(self.gate.answer(described), units[part], out=out[:, part])
            out[0, part] += centres[part]
            own = self.memory[part], rows[measured] - start, values[measured]
            pull_to_last(*own, scene.now, out[0, part])

        with serial_blas():
            list((map if series <= CHUNK else thread_map)(estimate_chunk, range(0, series, CHUNK)))
        return out, centres, units

    def _tilted(self, out: np.ndarray) -> np.ndarray:
        """Move the values to the expectile, and leave the bounds where they are."""
        if self.misses is not None:
            out += np.outer([1, 1, -1], self.misses.expectile * (out[1] + out[2]))
        return out

    def _take_lessons(
        self,
        scene: Scene,
        rows: np.ndarray,
        values: np.ndarray,
        curves: np.ndarray,
        peers: np.ndarray,
    ) -> None:
        described = describe(scene, self.memory, rows, curves, peers[rows])
        self._remember(scene, described, values, scene.now - self.memory[rows, mem.SEEN_AT])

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
        means = self.means[rows]
        sizes = self.memory[rows, mem.ERRORS + mem.LONG_MEAN] + mem.TINY
        varied = sizes > mem.TINY
        # One spike must not come back every day.
        beats = np.minimum(np.maximum((values - means) / sizes, -5), 5)
        if not self.search.over:
            period = self.search.add(now, beats[varied].mean() if varied.any() else np.nan)
            if period:
                self.profile.retune(period, len(self.memory), now)
        self.profile.add(now, rows, np.where(varied, means + beats * sizes, values))
