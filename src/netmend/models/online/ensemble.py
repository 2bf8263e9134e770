"""The model that needs no settings: simple estimates of each series, blended by a learned gate."""

import numpy as np

from netmend.compute.threads import serial_blas, thread_map
from netmend.models.online import memory as mem
from netmend.models.online.calibration import HOLDOUT_CLASSES, REAL_CLASSES, BoundStretch
from netmend.models.online.features import SlotContext, curves_at, features_of, innovations
from netmend.models.online.gate import GatingNetwork
from netmend.models.online.groups import GROUPS, gravity, groups_of, pool_innovations
from netmend.models.online.growth import rearranged
from netmend.models.online.holdouts import GapWeights, Holdouts
from netmend.models.online.low_rank import OnlineLowRank
from netmend.models.online.persistence import add_persistence
from netmend.models.online.residuals import RecentResiduals
from netmend.models.online.seasons import Seasons
from netmend.models.online.settings import StreamSettings
from netmend.models.online.ties import OnlineTies, TiedEstimates

HALF_LIFE = 4000.0
CHUNK = 2048  # Cells at a time, so that their features stay in the cache.
EXAMPLES_A_SLOT = 128
LEAST_IMPORTANCE = 0.03
NOTHING_MEASURED = np.empty(0, np.intp), np.empty(0), np.empty((0, mem.CURVES))

Described = tuple[np.ndarray, np.ndarray, np.ndarray]


class OnlineEnsemble:
    """One value column. `ties`, which all columns share, must see each slot before `step` does.

    See `tracker.OnlineModel` for what the public methods do.
    """

    def __init__(self, settings: StreamSettings, ties: OnlineTies, column: int) -> None:
        half_life = settings.half_life or HALF_LIFE
        self.ties, self.column = ties, column
        self.rng = np.random.default_rng([settings.seed, 0xB1])
        self.decay = mem.decay_table(half_life)
        self.memory = np.zeros((0, mem.COLUMNS))
        # Two columns of the memory again, since every slot reads them for all series.
        self.known, self.means = np.zeros(0, bool), np.zeros(0)
        self.groups = np.zeros((0, GROUPS), np.int32)
        self.decayed = np.zeros((0, 2))
        # The innovations in each series' groups, in the latest slot with measurements.
        self.peers, self.measured_at = np.zeros((0, GROUPS, 2), np.float32), -1
        self.seasons = Seasons(settings.period, half_life)
        self.low_rank = OnlineLowRank(half_life)
        self.gate = GatingNetwork(settings.interval, self.rng)
        self.holdout_stretch = BoundStretch(settings.interval, HOLDOUT_CLASSES)
        self.real_stretch = BoundStretch(settings.interval, REAL_CLASSES)
        self.holdouts = Holdouts()
        self.gap_weights = GapWeights()
        self.residuals = RecentResiduals(settings) if settings.expectile != 0.5 else None
        self.signed = False

    def rearrange(self, kept: np.ndarray, coords: np.ndarray, now: int) -> None:
        before = len(self.memory)
        for name in ("memory", "decayed", "peers", "known", "means"):
            setattr(self, name, rearranged(getattr(self, name), kept, len(coords)))
        self.groups = groups_of(coords)
        self.seasons.rearrange(kept, before, len(coords), now)
        self.gate.make_room(len(coords))
        if len(kept) < before:
            self.holdouts.renumber(kept)

    def restart(self, rows: np.ndarray) -> None:
        self.memory[rows], self.known[rows], self.means[rows] = 0, False, 0
        self.seasons.restart(rows)
        self.ties.restart(rows, self.column)
        self.holdouts.ends[np.isin(self.holdouts.series, rows)] = -1

    def rewind(self, now: int) -> None:
        np.minimum(self.memory[:, mem.SEEN_AT], now, out=self.memory[:, mem.SEEN_AT])
        self.holdouts.ends[:] = self.measured_at = -1
        self.seasons.search.rewind(now)

    def supported(self) -> np.ndarray:
        return self.known

    def step(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not len(rows):
            return self.predict(now)
        gaps = now - self.memory[rows, mem.SEEN_AT]
        self.gap_weights.ask(gaps * self.known[rows])
        self.signed = self.signed or bool(values.min() < 0)
        context, tied = self._context(now), self.ties.of_column(self.column, now)
        without = self.low_rank.observe(self.memory, rows, values)
        curves = curves_at(context, rows, self.memory, rows, without, tied.expected, tied.spread)
        innovation = innovations(context, self.memory, rows, curves, values)
        peers = pool_innovations(self.groups, rows, innovation, self.decayed)

        out, centres, units = self._estimate(context, tied, peers, rows, values, curves)
        own = out.take(rows, axis=1)
        self.real_stretch.learn(own, gaps, tied.spread[rows], values)
        if self.residuals is not None:
            self.residuals.add(values - own[0], own[1] + own[2])

        if context.typical > 0:
            count = min(len(rows), EXAMPLES_A_SLOT)
            some = np.argpartition(self.rng.random(len(rows)) / units[rows], count - 1)[:count]
            self._take_examples(context, rows[some], values[some], curves[some], peers)
            self._run_holdouts(context, rows, values, without, peers)
            # Extra steps at first, since a young gate has the most to learn.
            for _ in range(1 + min(3, 1000 // (self.gate.steps + 1))):
                self.gate.train(self.rng)
        self.seasons.add(now, rows, values, self.memory)
        self.low_rank.learn(self.memory, rows, values, curves[:, mem.LOW_RANK].copy(), self.rng)
        mem.absorb(self.memory, rows, values, curves, centres[rows], now, self.decay)
        self.known[rows], self.means[rows] = True, self.memory[rows, mem.OFFSETS + mem.LONG_MEAN]
        start = self.low_rank.coefficients, tied.baselines
        self.holdouts.renew(now, self.memory, rows, *start, self.rng)
        self.ties.ask_without(self.holdouts.series, self.column, self.holdouts.lost)
        if context.typical == 0:  # Before the first measurements there was nothing to go on.
            return self.predict(now)
        self.peers, self.measured_at = peers, now
        return self._tilted(out)

    def predict(self, now: int) -> np.ndarray:
        # The gate takes silence for a blackout, and then distrusts the low-rank model.
        peers = self.peers if now == self.measured_at else np.zeros_like(self.peers)
        context, tied = self._context(now), self.ties.of_column(self.column, now)
        return self._tilted(self._estimate(context, tied, peers, *NOTHING_MEASURED)[0])

    def _context(self, now: int) -> SlotContext:
        means, known = self.means, np.flatnonzero(self.known)
        typical = float(np.abs(means).sum()) / max(len(known), 1)
        levels = gravity(self.groups, known, means, self.signed)
        return SlotContext(now, typical, *self.seasons.at(now, means), levels)

    def _estimate(
        self,
        context: SlotContext,
        tied: TiedEstimates,
        peers: np.ndarray,
        rows: np.ndarray,
        values: np.ndarray,
        measured_curves: np.ndarray,
    ) -> Described:
        """Every series' estimates, consensus and unit. A measured cell's omit its own value."""
        series = len(self.memory)
        out, centres, units = np.empty((3, series)), np.empty(series), np.empty(series)
        shared = self.low_rank.coefficients[None], tied.expected, tied.spread

        def estimate_chunk(start: int) -> None:
            part, numbers = (
                slice(start, start + CHUNK),
                np.arange(start, min(start + CHUNK, series)),
            )
            measured = slice(*rows.searchsorted([start, start + CHUNK]))
            curves = curves_at(context, numbers, self.memory, numbers, *shared)
            curves[rows[measured] - start] = measured_curves[measured]
            described = features_of(context, self.memory, numbers, curves, peers[part])
            centres[part], units[part] = described[1:]
            gaps = context.now - self.memory[part, mem.SEEN_AT]
            answer = self._answer(described, gaps, tied.spread[part])
            self.real_stretch.apply(answer, gaps, tied.spread[part])
            out[:, part] = answer
            own = self.memory[part], rows[measured] - start, values[measured], tied.spread[part]
            add_persistence(*own, context.now, out[0, part])

        with serial_blas():
            list((map if series <= CHUNK else thread_map)(estimate_chunk, range(0, series, CHUNK)))
        return out, centres, units

    def _answer(self, described: Described, gaps: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        features, centres, units = described
        out = self.gate.answer(features)
        out *= units
        out[0] += centres
        self.holdout_stretch.apply(out, gaps, spreads)
        return out

    def _tilted(self, out: np.ndarray) -> np.ndarray:
        """Move the values to the expectile, and leave the bounds where they are."""
        if self.residuals is not None:
            out += np.outer([1, 1, -1], self.residuals.expectile * (out[1] + out[2]))
        return out

    def _take_examples(
        self,
        context: SlotContext,
        rows: np.ndarray,
        values: np.ndarray,
        curves: np.ndarray,
        peers: np.ndarray,
    ) -> None:
        described = features_of(context, self.memory, rows, curves, peers[rows])
        self._remember(context, described, values, context.now - self.memory[rows, mem.SEEN_AT])

    def _run_holdouts(
        self,
        context: SlotContext,
        rows: np.ndarray,
        values: np.ndarray,
        without: np.ndarray,
        peers: np.ndarray,
    ) -> None:
        holdouts = self.holdouts
        places = np.searchsorted(rows, holdouts.series) % len(rows)
        active = np.flatnonzero((rows[places] == holdouts.series) & (holdouts.ends >= context.now))
        places, series, visible = places[active], holdouts.series[active], holdouts.visible[active]
        coefficients = np.where(visible[:, :1], without[places], holdouts.coefficients[active])
        curves = curves_at(
            context,
            series,
            holdouts.memory,
            active,
            coefficients,
            *holdouts.follow(self.ties, self.column),
        )
        seen = peers[series] * visible[..., None]
        described = features_of(context, holdouts.memory, active, curves, seen)
        gaps = context.now - holdouts.memory[active, mem.SEEN_AT]
        spreads = curves[:, mem.SPREAD].copy()
        self.holdout_stretch.learn(
            self._answer(described, gaps, spreads), gaps, spreads, values[places]
        )
        self._remember(context, described, values[places], gaps)

    def _remember(
        self, context: SlotContext, described: Described, values: np.ndarray, gaps: np.ndarray
    ) -> None:
        features, centres, units = described
        # Large residuals count for more, as they do in a total, but not for everything.
        importance = np.minimum(
            units / context.typical + LEAST_IMPORTANCE, 30
        ) * self.gap_weights.teach(gaps)
        self.gate.remember(features, (values - centres) / units, importance, self.rng)
