import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from netmend.models.online.growth import rearranged

# The rows to drop, the number to add, and whether the array has been through a checkpoint.
changes = st.tuples(
    st.just(set()) | st.sets(st.integers(0, 12)), st.integers(0, 2) | st.just(9), st.booleans()
)


def reloaded(array):
    file = io.BytesIO()
    np.savez(file, array=array)
    file.seek(0)
    return np.load(file)["array"]


@given(st.sampled_from([(), (1,), (3,), (2, 4)]), st.lists(changes, min_size=8, max_size=20))
def test_growths_and_drops_equal_picking_rows_and_appending_zeros(row, sequence):
    array, rng = np.zeros((0, *row), np.float32), np.random.default_rng(0)
    for dropped, added, saved in sequence:
        array = reloaded(array) if saved else array
        kept = np.setdiff1d(np.arange(len(array)), list(dropped))
        expected = np.concatenate([array[kept], np.zeros((added, *row), np.float32)])
        array = rearranged(array, kept, len(expected))
        np.testing.assert_array_equal(array, expected, strict=True)
        # A model writes to its rows, and a dropped row's numbers must not reach a new one.
        array[:] = rng.uniform(1, 2, array.shape)


def test_rows_that_arrive_one_by_one_are_seldom_copied():
    array, copies = np.zeros((0, 2)), 0
    for length in range(1, 1000):
        before, array = array, rearranged(array, np.arange(length - 1), length)
        copies += not np.shares_memory(before, array)
    assert copies < 25
