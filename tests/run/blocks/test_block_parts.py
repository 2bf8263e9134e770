from contextlib import contextmanager
from itertools import pairwise
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import NetmendError
from netmend.compute.rows import Rows
from netmend.models.batch.long_gaps import LongGaps
from netmend.models.cp.blocks import in_pairs
from netmend.models.runs import Gaps
from netmend.run.blocks.budget import parse_memory
from netmend.run.blocks.panels import StoredPanels
from netmend.run.blocks.runner import on_this_machine
from netmend.run.blocks.sizes import Sizes


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GB", 4e9), ("1.5 gb", 1.5e9), ("512MiB", 2**29), ("2G", 2e9), (10**9, 1e9)],
)
def test_sizes(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize("text", ["", "4", 4, "-1GB", "4 gigs", float("nan"), True])
def test_what_is_no_size(text):
    with pytest.raises(NetmendError, match="such as 4GB"):
        parse_memory(text)


@given(st.integers(1, 70), st.integers(0, 6))
def test_aligned_runs_combine_in_the_same_order_as_the_whole(count, power):
    def nested(items):
        return in_pairs(lambda early, late: f"({early}{late})", items)

    items, size = [f"{n}," for n in range(count)], 2**power
    assert in_pairs(add, items) == "".join(items)
    assert nested(nested(items[at : at + size]) for at in range(0, count, size)) == nested(items)


@given(st.integers(32, 5000), st.integers(16, 900))
def test_parts_and_samples_keep_to_the_width(slots, width):
    sizes = Sizes(slots, min(width, slots), 3, 8)
    spans = sizes.sample(np.arange(slots) % 700 // 300)
    assert [slot for part in sizes.parts() for slot in range(*part)] == list(range(slots))
    assert max(stop - start for start, stop in sizes.parts()) <= width
    assert 0 < sum(stop - start for start, stop in spans) <= width
    assert all(early[1] <= late[0] for early, late in pairwise(spans))


@contextmanager
def kept_in_parts(matrix, width, context=3, reach=1000):
    """A matrix's panels, and their packed masks of gaps."""
    keys, sizes = np.arange(len(matrix))[:, None], Sizes(matrix.shape[1], width, context, reach)
    parts = [matrix[:, start:stop] for start, stop in sizes.parts()]
    with on_this_machine(1e6, threaded=False) as runner:
        panels = StoredPanels(runner, keys, list(map(Rows.of_matrix, parts)), sizes, None)
        yield panels, [np.packbits(np.isnan(part)) for part in parts]


def with_outages(seed):
    rng, slots = np.random.default_rng(seed), np.arange(400)
    first, stop = np.sort(rng.integers(-50, 450, (2, 6, 1)), axis=0)
    lost = (rng.random((6, 400)) < 0.2) | (first <= slots) & (slots < stop)
    lost[0] = False
    return np.where(lost, np.nan, slots + 1.0)


@given(st.integers(0, 999), st.integers(20, 150), st.sampled_from([5, 1000]))
def test_a_context_has_the_nearest_cells_however_far_they_are(seed, width, reach):
    matrix = with_outages(seed)
    with kept_in_parts(matrix, width, reach=reach) as (panels, _):
        widened = list(panels.map_in_context(lambda panel: panel))
    for panel, (start, stop) in zip(widened, panels.spans, strict=True):
        assert start - reach <= panel.start and panel.start + panel.slots <= stop + reach
        for series, row in enumerate(matrix):
            early, own, late = (part[part == part] for part in np.split(row, [start, stop]))
            cells = panel.spots.series == series
            values, slots = panel.cells.values[cells], panel.spots.slots[cells] + panel.start
            assert values.tolist() == [*early[-3:], *own, *late[:3]]
            assert (np.diff(slots) > 0).all() and (reach < 400 or (slots + 1 == values).all())


@given(st.integers(0, 999), st.integers(20, 150))
def test_long_gaps_found_in_parts_are_those_of_the_whole(seed, width):
    matrix = with_outages(seed)
    with kept_in_parts(matrix, width) as (panels, wanted):
        long = LongGaps.of(panels, wanted, np.ones(6))
    found = set(
        zip(*Gaps.joined([long.gaps, long.edges.pick(long.edges.lengths > 10)]), strict=True)
    )
    every = Gaps.of(np.isnan(matrix) & (panels.counts > 0)[:, None])
    assert set(zip(*every.pick(every.lengths > 80), strict=True)) <= found
    assert found <= set(zip(*every.pick(every.lengths > 10), strict=True))
