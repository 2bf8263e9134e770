from itertools import pairwise
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import NetmendError
from netmend.blockwise.budget import parse_memory
from netmend.blockwise.lifespans import record_of
from netmend.blockwise.pieces import Piece, Shelf
from netmend.blockwise.runner import on_this_machine
from netmend.blockwise.windows import Sizes
from netmend.cp.blocks import in_pairs
from netmend.tables.activity import outside_lifespans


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


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.sampled_from([20, np.inf]))
def test_lifespans_found_in_stretches_are_those_of_the_whole(seed, zero, keep_unseen, week):
    rng, slots = np.random.default_rng(seed), np.arange(300)
    first, stop = np.sort(rng.integers(-50, 350, (2, 40, 1)), axis=0)
    missing = (rng.random((40, 300)) > rng.random((40, 1)) ** 2) | (slots < first) | (slots >= stop)
    times, series = np.nonzero((missing if zero else ~missing).T)
    piece = Piece(times, series, (np.full(len(times), np.nan if zero else 1),))
    with on_this_machine(1e5, threaded=False) as runner:
        record = record_of(Shelf.of(runner, [piece], 300), 0, 40, zero)
    start, end = record.lifespans(300, keep_unseen, week)[:, :, None]
    expected = outside_lifespans(missing, keep_unseen, week)
    np.testing.assert_array_equal((slots < start) | (slots >= end), expected)


@given(st.integers(32, 5000), st.integers(32, 900))
def test_windows_parts_and_samples_keep_to_the_width(slots, width):
    sizes = Sizes(slots, min(width, slots), max(width // 8, 8))
    windows, spans = sizes.windows(), sizes.sample(np.arange(slots) % 700 // 300)
    assert [slot for w in windows for slot in range(w.first, w.end)] == list(range(slots))
    assert [slot for part in sizes.parts() for slot in range(*part)] == list(range(slots))
    assert max(window.stop - window.start for window in windows) <= width
    assert max(stop - start for start, stop in sizes.parts()) <= width
    assert 0 < sum(stop - start for start, stop in spans) <= width
    assert all(early[1] <= late[0] for early, late in pairwise(spans))
