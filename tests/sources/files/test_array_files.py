import numpy as np
import pytest
import scipy.io
from samples import long_table, matrix_of, read, traffic

import netmend
from netmend import NetmendError


@pytest.mark.parametrize("ending", ["npy", "npz", "mat", "tns", "tns.gz"])
def test_every_array_format_gives_back_what_was_written(tmp_path, ending):
    filled = netmend.fill(traffic().reshape(3, 2, 24), out=tmp_path / f"t.{ending}")
    dataset = read(
        tmp_path / f"t.{ending}", variable="values" if ending in ("npz", "mat") else None
    )
    np.testing.assert_array_equal(matrix_of(dataset).reshape(dataset.shape), filled.values)


def test_a_table_goes_into_npz_as_a_labelled_cube(tmp_path):
    netmend.fill(long_table(), out=tmp_path / "t.npz")
    with np.load(tmp_path / "t.npz") as saved:
        assert saved["origin"].tolist() == ["a", "b", "c"]
        assert saved["values"][1, 2, 0] == traffic()[2, 0]
        assert saved["status_words"][saved["status"][0, :2, 5]].tolist() == ["inactive", "filled"]


def test_several_arrays_need_a_choice(tmp_path):
    np.savez(tmp_path / "t.npz", sent=traffic(), received=traffic() + 1)
    with pytest.raises(NetmendError, match=r"'sent', 'received'.*variable="):
        read(tmp_path / "t.npz")
    np.testing.assert_array_equal(matrix_of(read(tmp_path / "t.npz", variable="sent")), traffic())


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([[{}, 1]], object), allow_pickle=True)
    with pytest.raises(NetmendError, match="plain arrays"):
        read(tmp_path / "t.npy")


def test_a_sparse_toolbox_tensor(tmp_path):
    sparse = {"subs": [[1, 1], [2, 3]], "vals": [[4.0], [5.0]], "size": [2, 3]}
    scipy.io.savemat(tmp_path / "t.mat", {"X": sparse})
    assert matrix_of(read(tmp_path / "t.mat", absent="zero")).tolist() == [[4, 0, 0], [0, 0, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sptensor\n2\n2 2\n1\n0 1 5\n", "counted from 1"),
        ("1 1 5\n1 1 6\n", "more than once"),
        ("1 1 1 5\n100000 100000 100000 6\n", "past the limit"),
    ],
)
def test_bad_coordinate_lists(tmp_path, text, message):
    (tmp_path / "t.tns").write_text(text)
    with pytest.raises(NetmendError, match=message):
        read(tmp_path / "t.tns")


def test_a_list_counted_from_zero_keeps_its_indices(tmp_path):
    (tmp_path / "in.tns").write_text("1 0 5\n1 2 6\n")
    netmend.fill(tmp_path / "in.tns", out=tmp_path / "out.tns")
    assert np.loadtxt(tmp_path / "out.tns")[[0, 2]].tolist() == [[1, 0, 5], [1, 2, 6]]
