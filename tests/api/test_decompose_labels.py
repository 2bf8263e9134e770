import numpy as np
import polars as pl
import pytest
import samples
import xarray as xr

import netmend
from netmend import LabelledModel, NetmendError

SETTINGS = {"rank": 2, "ridge": 0.01, "smooth": 0.1, "max_sweeps": 10}


def tensor():
    """The sample table as origin × destination × time."""
    array = np.full((3, 3, 48), np.nan)
    array[[0, 1, 1], [1, 0, 2]] = samples.traffic()
    return array


def as_xarray(table):
    coords = {"origin": list("abc"), "destination": list("abc")}
    coords["time"] = table["time"].unique().sort().to_numpy()
    return xr.DataArray(tensor(), coords).transpose("origin", "time", "destination")


@pytest.mark.parametrize("kind", ["polars", "pandas", "xarray", "csv"])
def test_labelled_input_gives_the_model_of_the_array(kind, tmp_path):
    table, path = samples.long_table(), tmp_path / "traffic.csv"
    table.write_csv(path)
    data = {"polars": table, "pandas": table.to_pandas(), "xarray": as_xarray(table), "csv": path}
    model = netmend.decompose(data[kind], **SETTINGS).model
    expected = netmend.decompose(tensor(), **SETTINGS).model
    np.testing.assert_allclose(model.to_array(), expected.to_array(), rtol=1e-5)
    assert list(model.labels) == ["origin", "destination", "time"]
    assert model.labels["origin"].tolist() == ["a", "b", "c"]

    model.save(tmp_path / "model.npz")
    for name, labels in LabelledModel.load(tmp_path / "model.npz").labels.items():
        np.testing.assert_array_equal(labels, model.labels[name])
    plain = netmend.Model.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(plain.to_array(), model.to_array())


def test_a_table_of_few_pairs_among_many_nodes_is_never_made_dense():
    ring = np.arange(5000)
    links = pl.DataFrame({"origin": ring, "destination": np.roll(ring, 1)}).cast(pl.String)
    table = links.join(pl.DataFrame({"time": range(24)}), how="cross").with_columns(value=7.5)
    model = netmend.decompose(table, 1, ridge=1e-6, smooth=0).model
    assert model.shape == (5000, 5000, 24)
    assert model.at([[1, 0, 3]]) == pytest.approx(7.5, rel=0.01)


def test_a_coordinate_list_stays_sparse(tmp_path):
    (tmp_path / "huge.tns").write_text("1 1 1 2.0\n2 5 9 3.0\n9000 9000 9000 4.0\n")
    model = netmend.decompose(tmp_path / "huge.tns", **SETTINGS).model
    assert model.shape == (9000,) * 3 and model.labels["origin"][0] == 1


def test_one_of_several_value_columns_must_be_chosen():
    table = samples.long_table().with_columns(packets=pl.col("value") * 8)
    with pytest.raises(NetmendError, match="choose among 'value', 'packets'"):
        netmend.decompose(table)
    model = netmend.decompose(table, values="packets", **SETTINGS).model
    assert model.to_array()[0, 1].mean() == pytest.approx(12_000, rel=0.1)


def test_a_model_of_an_array_has_no_labels(tmp_path):
    netmend.decompose(tensor(), **SETTINGS).model.save(tmp_path / "model.npz")
    with pytest.raises(NetmendError, match="no labels"):
        LabelledModel.load(tmp_path / "model.npz")
