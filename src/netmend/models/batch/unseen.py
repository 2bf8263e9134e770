"""Series that were never measured, estimated from their origin, destination and reverse pair."""

from dataclasses import dataclass, replace

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.blend import Guess
from netmend.models.batch.estimators.optional import tensor_model
from netmend.models.batch.panel import Panel, Spots, mirrors
from netmend.models.batch.panels import Whole
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple

FOLDS = 6
TRIAL_CELLS = 60_000
TENSOR_CELLS, SLOT_CELLS = 600_000, 60  # the larger is enough to fit the tensor on
TRIAL_SERIES = 10_000
FEWEST_SERIES = 20
CANDIDATES = 5
MIXES = 300


class Mirror:
    """The series (j, i), for each series (i, j)."""

    def __init__(self, panel: Panel, scores: np.ndarray) -> None:
        self.panel, self.scores = panel, scores
        mirror = mirrors(panel.keys)
        self.exists = ((mirror >= 0) & (panel.counts[mirror] > 0)).astype(np.float32)
        self.series = np.maximum(mirror, 0).astype(np.int32)

    def at(self, spots: Spots) -> tuple[np.ndarray, np.ndarray]:
        """Its interpolated score, and how near that is to a measurement. Both are 0 without one."""
        exists = self.exists.take(spots.series)
        near = self.panel.neighbours(Spots(self.series.take(spots.series), spots.slots), True)
        nearness = 2 / (1 + np.minimum(near.before, near.after))
        return exists * near.interpolate(self.scores), exists * nearness


class Others:
    """Candidates for a series from all the others: two by gravity, two by the mirror, one by CP."""

    def __init__(self, panel: Panel, signed: bool, tensor: np.ndarray | None) -> None:
        self.panel, self.tensor, self.typical = panel, tensor, _typical(panel)
        means = panel.series_means(panel.cells.values).astype(np.float64)
        if signed:
            self.level = _gravity(panel, means)
        else:
            # Sixth roots tame the tail as logarithms would, without stressing the tiny series.
            roots = np.cbrt(panel.series_means(np.sqrt(np.maximum(panel.cells.values, 0))))
            self.level = np.maximum(_gravity(panel, roots.astype(np.float64)), 0) ** 6
        # Each cell against its series' mean: a difference for signed data, else a ratio less one.
        self.swing = np.ones_like(means) if signed else self.level
        scales = np.ones_like(means) if signed else means + 1e-9
        changes = (panel.cells.values - panel.cells.spread(means)) / panel.cells.spread(scales)
        changes = (
            changes.astype(np.float32) if signed else np.minimum(changes, 30, dtype=np.float32)
        )
        self.mirror, self.mirror_change = Mirror(panel, panel.cells.values), Mirror(panel, changes)
        self.tables = []
        overall = np.zeros(panel.slots)
        for group in panel.groupings:
            places = panel.cells.spread(group * panel.slots) + panel.spots.slots
            size = (group.max() + 1) * panel.slots
            sums = np.bincount(places, changes - overall[panel.spots.slots], size)
            self.tables.append((group * panel.slots, sums / (np.bincount(places, None, size) + 3)))
            overall = self.tables[0][1]

    def candidates(self, spots: Spots) -> np.ndarray:
        level, swing = self.level[spots.series], self.swing[spots.series]
        overall, *others = (table[rows[spots.series] + spots.slots] for rows, table in self.tables)
        shaped = level + swing * (overall + sum(others))
        mirrored, nearness = self.mirror.at(spots)
        echoed = level + swing * self.mirror_change.at(spots)[0]
        reverse = [np.where(nearness > 0, each, shaped) for each in (mirrored, echoed)]
        tensor = shaped if self.tensor is None else self.tensor.take(self.panel.places(spots))
        tensor = np.minimum(tensor, shaped + 3 * (np.abs(shaped) + self.typical))  # it can run wild
        return np.array([level + swing * overall, shaped, *reverse, tensor])


@dataclass(frozen=True)
class Unseen:
    """How to mix the candidates, and the quantiles of the error relative to the fill's size."""

    mix: np.ndarray
    errors: tuple[float, float, float]
    typical: float
    floor: float
    error: float | None = None

    def __call__(self, candidates: np.ndarray) -> Guess:
        mean = self.mix @ np.maximum(candidates, self.floor)
        lower, value, upper = np.maximum(mean + np.outer(self.errors, self.size(mean)), self.floor)
        return Guess(value, np.minimum(lower, value), np.maximum(upper, value), mean)

    def tensor(self, panel: Panel, seed: int) -> np.ndarray | None:
        return _tensor(panel, self.floor < 0, seed) if self.mix[-1] and panel.size else None

    def size(self, mean: np.ndarray) -> np.ndarray:
        return np.abs(mean) + 0.1 * self.typical


def learn_unseen(panel: Panel, signed: bool, settings: Settings) -> Unseen:
    """Hide each measured series in turn, in a few folds and on some of the slots."""
    series, rng = int(np.count_nonzero(panel.counts)), np.random.default_rng([settings.seed, 0x05])
    learnable = series >= FEWEST_SERIES and tensor_model(panel.keys, signed).keys.shape[1] > 1
    unseen = Unseen(np.eye(CANDIDATES)[0], (-3, 0, 3), _typical(panel), -np.inf if signed else 0.0)
    panel = _some_slots(_some_nodes(panel, rng), rng)
    folds, trials = panel.cells.spread(rng.permutation(len(panel.keys)) % FOLDS), []
    for hidden in (folds == fold for fold in range(FOLDS)):
        if hidden.any() and not hidden.all():
            rest = panel.where(~hidden)
            tensor = _tensor(rest, signed, settings.seed) if learnable else None
            candidates = Others(rest, signed, tensor).candidates(panel.spots.pick(hidden))
            trials.append((np.maximum(candidates, unseen.floor), panel.cells.values[hidden]))
    if not trials:
        return unseen
    candidates, truth = (np.concatenate(each, axis=-1) for each in zip(*trials, strict=True))
    mix = _best_mix(candidates, truth, series, rng) if learnable else unseen.mix
    misses, size = truth - mix @ candidates, unseen.size(mix @ candidates)
    tail = (1 - settings.interval) / 2
    low, high = np.quantile(misses / size, [tail, 1 - tail])
    if series < FEWEST_SERIES:
        low, high = min(misses.min() / size.mean(), -1), max(misses.max() / size.mean(), 1)
    lean = expectile_multiple(misses, size, np.ones(len(size)), settings.expectile)
    error = float(np.abs(misses).sum() / (np.abs(truth).sum() + 1e-30))
    return replace(unseen, mix=mix, errors=(low, lean, high), error=error)


def _tensor(panel: Panel, signed: bool, seed: int) -> np.ndarray:
    """A CP model of a panel alone, as series × slots."""
    panel, model = replace(panel, start=0), tensor_model(panel.keys, signed)
    if (share := max(TENSOR_CELLS, SLOT_CELLS * panel.slots) / panel.size) < 1:
        panel = panel.where(
            np.random.default_rng([seed, 0x06]).random(panel.size, np.float32) < share
        )
    return model.fitted(Whole(panel), lambda p: p.cells.values, 3, seed).during(panel)


def _typical(panel: Panel) -> float:
    return float(np.median(np.abs(panel.series_means(panel.cells.values)[panel.counts > 0]))) + 1e-9


def unsupported(panel: Panel, known: np.ndarray) -> np.ndarray:
    """Series with an origin, destination or other key that nothing measured shares."""
    return np.any([~np.isin(mode, mode[known]) for mode in panel.keys.T], axis=0)


def _gravity(panel: Panel, levels: np.ndarray) -> np.ndarray:
    """Additive effects of each key and of the diagonal, plus a share of the mirror's residual."""
    known, keys = panel.counts > 0, panel.keys
    # One diagonal cell says much about the others, which are often all zero.
    groups = [(group, 0.3) for group in panel.groupings[1:]]
    if keys.shape[1] > 1:
        groups.insert(0, ((keys[:, 0] == keys[:, 1]).astype(int), 0.1))
    effects, fitted = np.zeros((len(groups), len(keys))), np.full(len(keys), levels[known].mean())
    weights = known * 1.0
    for _ in range(12):
        for effect, (group, prior) in zip(effects, groups, strict=True):
            fitted -= effect
            sums = np.bincount(group, weights * (levels - fitted))
            effect[:] = (sums / (np.bincount(group, weights) + prior))[group]
            fitted += effect
        # Huber's weights: one elephant flow says little about its origin's other flows.
        misses = np.abs(levels - fitted)
        weights = known / np.maximum(misses / (np.median(misses[known]) + 1e-9), 1)
    residuals, mirror = known * (levels - fitted), mirrors(keys)
    mirrored = np.where(mirror >= 0, residuals[mirror], 0)
    return fitted + mirrored * (residuals @ mirrored) / (known @ mirrored**2 + 1e-9)


def _best_mix(
    candidates: np.ndarray, truth: np.ndarray, series: int, rng: np.random.Generator
) -> np.ndarray:
    """The mean of the random mixes with the least L1 and L2 errors."""
    some = rng.permutation(len(truth))[: TRIAL_CELLS // 3]
    mixes = rng.dirichlet(np.full(CANDIDATES, 0.4), MIXES) * rng.uniform(0.7, 1.3, (MIXES, 1))
    mixes = np.vstack([np.eye(CANDIDATES), mixes]).astype(np.float32)
    misses = mixes @ candidates[:, some].astype(np.float32) - truth[some]
    scores = np.abs(misses).mean(axis=1, dtype=float) * np.linalg.norm(misses, axis=1)
    # A few series prove little, so what goes beyond gravity must win by a margin.
    scores *= 1 + 2 / np.sqrt(series) * mixes[:, 2:].sum(axis=1)
    return mixes[scores <= 1.01 * scores.min()].mean(axis=0)


def _some_nodes(panel: Panel, rng: np.random.Generator) -> Panel:
    """The series among a share of the nodes, if there are over `TRIAL_SERIES`."""
    first = panel.keys[:, :2]
    share = (TRIAL_SERIES / len(first)) ** (1 / first.shape[1])
    kept = (rng.random(first.max() + 1) < share)[first].all(axis=1)
    if np.count_nonzero(panel.counts[kept]) < FEWEST_SERIES:
        return panel
    cells = panel.cells.where(panel.cells.spread(kept))
    starts = np.append(cells.starts[:-1][kept], cells.starts[-1])
    return Panel(cells._replace(starts=starts), panel.keys[kept], panel.slots)


def _some_slots(panel: Panel, rng: np.random.Generator) -> Panel:
    """Evenly spread slots, closed up, that hold about `TRIAL_CELLS` cells."""
    occupied = np.flatnonzero(np.bincount(panel.spots.slots))
    count = min(max(len(occupied) * TRIAL_CELLS // panel.size, 40), len(occupied))
    chosen = np.sort(rng.choice(occupied, count, replace=False))
    cells = panel.cells.where(np.isin(panel.spots.slots, chosen, kind="table"))
    slots = np.searchsorted(chosen, cells.columns).astype(np.int32)
    return Panel(Rows(cells.starts, slots, cells.values), panel.keys, count)
