"""The publishers' own files, against the same traces as arrays or against their raw text."""

import re
import tarfile

import numpy as np
import pytest
import scipy.io
from samples import by_labels, matrix_of, read

from netmend import NetmendError


def assert_matches(dataset, path, slots, scale=1):
    with np.load(path) as trace:
        x, origins, targets = trace["x"][..., slots], trace["origins"], trace["destinations"]
        assert dataset.time.start == np.datetime64(trace["times"][slots][0], "us").astype(int)
    found = by_labels(dataset)
    for i, j in np.ndindex(x.shape[:2]):
        series = found.get((origins[i], targets[j]), np.full(x.shape[2], np.nan))
        np.testing.assert_allclose(series * scale, x[i, j], rtol=1e-6)


def test_totem(real_data):
    folder = real_data / "raw/totem"
    assert_matches(read(folder / "IntraTM-2005-01-*"), real_data / "geant.npz", slice(3))
    assert_matches(read(folder / "TM-2004-*"), real_data / "abilene.npz", slice(2))
    with np.load(real_data / "geant.npz") as trace:
        slot = trace["times"].tolist().index("2005-03-22T14:30:00")
    assert_matches(read(folder / "IntraTM-2005-03-22-14-30.xml"), real_data / "geant.npz", [slot])


def test_abilene(real_data):
    dataset = read(real_data / "raw/abilene")
    assert_matches(dataset, real_data / "abilene.npz", slice(36), scale=100 * 8 / 300 / 1000)


@pytest.mark.parametrize(("network", "slots"), [("abilene", 2), ("geant", 3)])
def test_sndlib(real_data, network, slots):
    files = sorted((real_data / "raw/sndlib").glob(f"*{network}*"))
    step = re.search(r"\d+min", files[0].name)[0]
    dataset = read(files)
    assert (len(dataset.time.labels), dataset.time.step) == (slots, int(step[:-3]) * 60_000_000)
    pattern = r"<source>(.*)</source>\s*<target>(.*)</target>\s*<demandValue>(.*)</demandValue>"
    expected = {(a, b): float(x) for a, b, x in re.findall(pattern, files[-1].read_text())}
    assert {pair: x[-1] for pair, x in by_labels(dataset).items() if x[-1] >= 0} == expected


def test_coordinate_lists(real_data):
    for file in (real_data / "raw/tns").iterdir():
        rows = np.loadtxt(file, skiprows=4 if file.stem == "sptensor" else 0)
        dataset = read(file)
        found, times = by_labels(dataset), dataset.time.labels.tolist()
        assert np.count_nonzero(~np.isnan(matrix_of(dataset))) == len(rows)
        for *key, time, value in rows:
            assert found[tuple(f"{k:.0f}" for k in key)][times.index(time)] == value


def test_matlab(real_data):
    for name, variable in [("aminoacids", "X"), ("tensor", "tensor")]:
        path = real_data / f"raw/mat/{name}.mat"
        stored = scipy.io.loadmat(path, simplify_cells=True)[variable]
        dataset = read(path)
        expected = stored["data"] if isinstance(stored, dict) else stored
        np.testing.assert_array_equal(matrix_of(dataset).reshape(dataset.shape), expected)


def totem(value, unit="kbps"):
    return (
        f'<TrafficMatrixFile><info><units><unit type="bandwidth" value="{unit}"/></units></info>'
        f'<IntraTM><src id="07"><dst id="7">{value}</dst></src></IntraTM></TrafficMatrixFile>'
    )


def test_an_archive_of_matrices_with_times_in_their_names(tmp_path):
    with tarfile.open(tmp_path / "all.tar.bz2", "w:bz2") as archive:
        for minute, value in [(0, 4), (5, 2), (15, 3)]:
            file = tmp_path / f"TM-2004-03-01-00{minute:02}.xml"
            file.write_text(totem(value))
            archive.add(file, f"week/{file.name}")
    np.testing.assert_array_equal(
        by_labels(read(tmp_path / "all.tar.bz2"))["07", "7"], [4, 2, np.nan, 3]
    )
    file.write_text(totem(3, "mbps"))
    with pytest.raises(NetmendError, match="mix the units"):
        read(tmp_path / "*.xml")


def test_abilenes_fourth_week_follows_its_third(tmp_path):
    (tmp_path / "X04").write_text(("1 " * 720 + "\n") * 2)
    assert str(read(tmp_path / "X04").time.labels[0]) == "2004-04-09 00:00:00"
