"""Totals in blocks: learn about them from a few blocks' fills, then correct every block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from netmend.models.result import Estimate, HeldOut
from netmend.models.settings import Settings
from netmend.models.totals.correction import Correction
from netmend.models.totals.excerpts import (
    Excerpt,
    Passage,
    chosen_by_weight,
    excerpt_of,
    hidden_during,
)
from netmend.models.totals.learn import learn_totals
from netmend.models.totals.prior import FillTraits
from netmend.models.totals.sums import Membership, Sums
from netmend.run.blocks.learning import Learned
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.sizes import Span
from netmend.run.totals import traits_of

FEWEST_BLOCKS, FEWEST_SLOTS = 6, 1500  # that are filled once more, to learn from


@dataclass(frozen=True)
class BlockTotals:
    """For a block's value columns that have totals: the correction, and the block's readings."""

    columns: dict[int, tuple[Correction, np.ndarray]]
    start: int

    def corrected(self, estimates: Sequence[Estimate]) -> tuple[Estimate, ...]:
        result = list(estimates)
        for column, (correction, readings) in self.columns.items():
            prior = correction.traits.prior(result[column], self.start)
            result[column] = correction(
                result[column], Passage.of(prior, correction.members), readings
            )
        return tuple(result)


@dataclass(frozen=True)
class _Request:
    """What a block's excerpts need, by value column."""

    columns: dict[int, tuple[Membership, HeldOut, FillTraits]]
    start: int
    share: float


def learn_in_blocks(
    sums: dict[int, Sums],
    learned: Learned,
    fill: Callable[[int], Handle],
    runner: Runner,
    settings: Settings,
) -> tuple[Learned, list[Handle]]:
    """`sums` go by value column, and `fill(n)` stands for block n's estimates with no totals.

    Gives what was learned, with the totals allowed for, and each block's `BlockTotals`.
    """
    spans, methods, errors = learned.spans, list(learned.methods), list(learned.errors)
    traits = {n: traits_of(settings, methods[n], errors[n], learned.held_out[n]) for n in sums}
    chosen, chances = _chosen(spans, [learned.held_out[n] for n in sums])
    requests = []
    for block in chosen:
        held = {n: hidden_during(learned.held_out[n], *spans[block]) for n in sums}
        held = {n: own._replace(weight=own.weight / chances[block]) for n, own in held.items()}
        columns = {n: (sums[n].members, held[n], traits[n]) for n in sums}
        requests.append(runner.share(_Request(columns, spans[block][0], 1 / len(chosen))))
    excerpts, lessons = list(runner.map(_excerpts, list(map(fill, chosen)), requests)), {}
    for n in sums:
        lessons[n] = learn_totals(
            [own[n] for own in excerpts], sums[n], traits[n], methods[n], errors[n]
        )
        methods[n], errors[n] = lessons[n].method, lessons[n].errors
    blocks = [
        BlockTotals(
            {n: (x.correction, x.readings[:, start:stop]) for n, x in lessons.items()}, start
        )
        for start, stop in spans
    ]
    return learned._replace(methods=methods, errors=errors), list(map(runner.share, blocks))


def _chosen(spans: list[Span], trials: list[HeldOut]) -> tuple[list[int], np.ndarray]:
    """Blocks from all of the time, and most of all where the trial's weight lies."""
    starts, count = [start for start, _ in spans], len(spans)
    weights = np.full(count, 0.5 / count)
    for held in trials:
        blocks = np.searchsorted(starts, held.slot, "right") - 1
        weights += np.bincount(blocks, held.weight / held.weight.sum(), count)
    chosen, chances = chosen_by_weight(
        weights, max(FEWEST_BLOCKS, FEWEST_SLOTS * count / spans[-1][1])
    )
    return chosen.tolist(), chances


def _excerpts(estimates: Sequence[Estimate], request: _Request) -> dict[int, Excerpt]:
    excerpts = {}
    for n, (members, held, traits) in request.columns.items():
        whole = Passage.of(traits.prior(estimates[n], request.start), members)
        excerpts[n] = excerpt_of(estimates[n], whole, members, held, traits, request.share)
    return excerpts
