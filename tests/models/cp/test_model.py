from pathlib import Path

import naive
import numpy as np
import pytest

from netmend import Model, NetmendError, decompose
from netmend.storage import save_archive


@pytest.fixture(scope="module")
def model():
    return decompose(naive.planted((4, 3, 5, 6), 2, 0)[0] * 1e3, 2, ridge=0, smooth=0).model


def test_values_are_the_sum_of_outer_products(model):
    expected = naive.dense(model.factors)
    np.testing.assert_allclose(model.to_array(), expected)
    np.testing.assert_allclose(model.at(np.argwhere(expected > -1)), expected.ravel())
    with pytest.raises(NetmendError, match="outside"):
        model.at([[0, 0, 0, -1]])


def test_tensorly_and_pyttb_take_the_factors(model):
    import pyttb
    import tensorly

    np.testing.assert_allclose(tensorly.cp_to_tensor((None, model.factors)), model.to_array())
    np.testing.assert_allclose(pyttb.ktensor(model.factors).full().data, model.to_array())


def test_a_saved_model_comes_back_exactly(model, tmp_path):
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(Model.load(tmp_path / "model").to_array(), model.to_array())
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_format_1_still_opens():
    stored = Model.load(Path(__file__).with_name("model-format-1.npz"))
    np.testing.assert_array_equal(stored.to_array(), [[3, 4, 5], [6, 8, 10]])


def test_damaged_foreign_and_newer_files_are_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    with pytest.raises(NetmendError, match="cannot read"):
        Model.load(path)
    model.save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(NetmendError, match="damaged"):
        Model.load(path)
    np.savez(path, header=np.array([{"pickled": 1}]))
    with pytest.raises(NetmendError, match="not a netmend model"):
        Model.load(path)
    save_archive(path, "model", 99, {}, {})
    with pytest.raises(NetmendError, match="upgrade"):
        Model.load(path)
