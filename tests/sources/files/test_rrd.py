import re
import shutil
import subprocess

import numpy as np
import pytest
from samples import by_labels, matrix_of, read

import netmend
from netmend import NetmendError
from netmend.cli.main import main

pytestmark = pytest.mark.skipif(not shutil.which("rrdtool"), reason="needs rrdtool on PATH")

START, SLOTS = 1772409600, 1440
END = START + 300 * SLOTS
OLD, RECENT = slice(252, 276), slice(1100, 1200)  # Only the second is in the finest archive.
ARCHIVES = [f"RRA:{f}:0.5:{size}" for f in ("AVERAGE", "MAX") for size in ("1:700", "12:300")]


def rrdtool(*words):
    done = subprocess.run(["rrdtool", *map(str, words)], check=True, capture_output=True, text=True)
    return done.stdout


def truth(number):
    day = 2 + np.sin(2 * np.pi * np.arange(SLOTS) / 288)
    noise = np.random.default_rng(number).normal(1, 0.02, (SLOTS, 2))
    return (number + 1) * 1e6 / 7 * day[:, None] * [1, 0.5] * noise


def create(path, number, start=START, most="U"):
    values = truth(number)
    values[OLD] = values[RECENT] = np.nan
    path.parent.mkdir(exist_ok=True, parents=True)
    sources = [f"DS:{name}:GAUGE:600:0:{most}" for name in ("in", "out")]
    rrdtool("create", path, "--start", start, "--step", 300, *sources, *ARCHIVES)
    rows = (f"{start + 300 * n}:{a!r}:{b!r}" for n, (a, b) in enumerate(values.tolist(), 1))
    rrdtool("update", path, *(row.replace("nan", "U") for row in rows))
    return values


def fetch(path, function, step, start):
    lines = rrdtool("fetch", path, function, "-r", step, "-s", start, "-e", END - 1).splitlines()
    return np.array([line.split()[1:] for line in lines[2:]], float)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rra")
    for number in range(3):
        create(folder / f"r{number}/port 1.rrd", number)
    (folder / "r0/port 1.xml").write_text("<NAGIOS/>")
    return folder


@pytest.fixture(scope="module")
def mended(folder, tmp_path_factory):
    before = {path: path.read_bytes() for path in folder.rglob("*.rrd")}
    out = tmp_path_factory.mktemp("mended")
    assert main(["fill", str(folder), "-o", str(out), "-q"]) == 0
    assert before == {path: path.read_bytes() for path in folder.rglob("*.rrd")}
    return out


def test_a_folder_is_read_with_each_path_as_a_key(folder):
    dataset = read(folder)
    series = by_labels(dataset)
    assert list(series)[:3] == [
        ("r0/port 1.rrd", "in"),
        ("r0/port 1.rrd", "out"),
        ("r1/port 1.rrd", "in"),
    ]
    expected = truth(2)[:, 1]
    expected[RECENT] = np.nan
    np.testing.assert_allclose(series["r2/port 1.rrd", "out"], expected[-700:], rtol=1e-14)
    assert dataset.time.ticks[-1] == END * 10**6


def test_a_coarser_archive_begins_where_the_file_did(folder):
    values = matrix_of(read(folder / "r1/port 1.rrd", step="1h", variable="max", values="in"))
    assert values.shape == (1, SLOTS // 12)
    np.testing.assert_allclose(values[0, :16], truth(1)[:192, 0].reshape(-1, 12).max(axis=1))


@pytest.mark.parametrize(
    "form",
    ["dump", "fetch", "xport", "xport --json", "xport --showtime --enumds", "xport --json -t"],
)
def test_what_rrdtool_prints_is_read_as_the_file_is(folder, tmp_path, form):
    path = tmp_path / "a.rrd"
    shutil.copy(folder / "r0/port 1.rrd", path)
    span = ["-s", END - 700 * 300, "-e", END]
    columns = [
        x for ds in ("in", "out") for x in (f"DEF:{ds}={path}:{ds}:AVERAGE", f"XPORT:{ds}:{ds}")
    ]
    words = {"dump": [path], "fetch": [path, "AVERAGE", *span]}.get(
        form, [*span, "-m", 999, *columns]
    )
    (tmp_path / "printed").write_text(rrdtool(*form.split(), *words))
    printed, direct = read(tmp_path / "printed"), read(path)
    np.testing.assert_allclose(matrix_of(printed), matrix_of(direct), rtol=1e-10)
    assert (printed.time.start, printed.time.step) == (direct.time.start, direct.time.step)


def test_copies_differ_only_in_unknown_values(folder, mended):
    assert len(list(mended.rglob("*.*"))) == 3
    for original in folder.rglob("*.rrd"):
        old, new = (np.fromfile(path) for path in (original, mended / original.relative_to(folder)))
        changed = old.view(np.int64) != new.view(np.int64)
        assert np.isnan(old[changed]).all()
        assert changed.argmax() * 8 >= int(
            re.search(r"header_size = (\d+)", rrdtool("info", original))[1]
        )


def test_every_archive_is_filled_and_they_agree(mended):
    copy, true = mended / "r2/port 1.rrd", truth(2)
    fine = fetch(copy, "AVERAGE", 300, END - 696 * 300)
    np.testing.assert_array_equal(fine, fetch(copy, "MAX", 300, END - 696 * 300))
    assert abs(fine / true[-696:] - 1)[RECENT.start - SLOTS : RECENT.stop - SLOTS].mean() < 0.05
    for function, consolidate in {"AVERAGE": np.mean, "MAX": np.max}.items():
        hours = fetch(copy, function, 3600, START - 7200)
        assert np.isnan(hours[:2]).all()
        errors = abs(hours[2:] / consolidate(true.reshape(-1, 12, 2), 1) - 1)
        assert errors[21:23].mean() < 0.1 and errors.mean() < 0.02  # The old gap, and all.
        from_fine = consolidate(fine.reshape(-1, 12, 2), 1)
        np.testing.assert_allclose(hours[-28:-20], from_fine[-28:-20], rtol=1e-9)


def test_rrdtool_graphs_and_updates_a_copy(mended, tmp_path):
    copy = shutil.copy(mended / "r0/port 1.rrd", tmp_path / "a.rrd")
    lines = [f"DEF:x={copy}:in:AVERAGE", "CDEF:u=x,UN", "LINE:x#000000", "PRINT:u:MAX:%.0lf"]
    assert (
        rrdtool("graph", tmp_path / "a.png", "-s", START, "-e", END - 3600, *lines).split()[1]
        == "0"
    )
    rrdtool("update", copy, f"{END + 300}:5:6")
    assert matrix_of(read(copy))[:, -1].tolist() == [5, 6]


def test_a_short_archive_learns_its_day_from_a_coarser_one(tmp_path):
    layout = ["DS:in:GAUGE:600:0:U", "RRA:AVERAGE:0.5:1:300", "RRA:AVERAGE:0.5:6:300"]
    rrdtool("create", tmp_path / "a.rrd", "--start", START, "--step", 300, *layout)
    true = truth(0)[:, 0]
    polls = [f"{START + 300 * n}:{x}" for n, x in enumerate(true, 1) if not 1200 < n < 1400]
    rrdtool("update", tmp_path / "a.rrd", *polls)
    filled = netmend.fill(tmp_path / "a.rrd")
    assert filled.summary.cells["filled"] == 200 and filled.summary.slots == 300
    assert abs(filled.values["value"].to_numpy() / true[-300:] - 1).mean() < 0.04


def test_a_dump_is_mended_as_a_dump(folder, tmp_path):
    dump = rrdtool("dump", folder / "r0/port 1.rrd")
    (tmp_path / "a.xml").write_text(dump)
    netmend.fill(tmp_path / "a.xml", out=tmp_path / "out", values="in")
    pairs = zip(dump.split("<v>"), (tmp_path / "out/a.xml").read_text().split("<v>"), strict=True)
    assert {old[:3] for old, new in pairs if old != new} == {"NaN"}
    rrdtool("restore", tmp_path / "out/a.xml", tmp_path / "a.rrd")
    assert np.isnan(matrix_of(read(tmp_path / "a.rrd"))).sum(axis=1).tolist() == [0, 100]


def test_a_file_that_ended_long_ago_is_mended_by_itself(tmp_path):
    create(tmp_path / "in/new.rrd", 0)
    create(tmp_path / "in/old.rrd", 1, START - 400 * 86400)
    assert "left out 'old.rrd'" in read(tmp_path / "in").warnings[-1]
    (tmp_path / "in/old.rrd").chmod(0o664)
    netmend.fill(tmp_path / "in", out=tmp_path / "out", max_gap="1d")
    assert not np.isnan(matrix_of(read(tmp_path / "out/old.rrd"))).any()
    assert (tmp_path / "out/old.rrd").stat().st_mode & 0o777 == 0o664


def test_fills_keep_within_a_sources_limits(tmp_path):
    create(tmp_path / "a.rrd", 0, most=400_000)  # Peaks above it are stored as unknown.
    netmend.fill(tmp_path / "a.rrd", out=tmp_path / "b.rrd")
    assert 350_000 < matrix_of(read(tmp_path / "b.rrd")).max() <= 400_000


def test_refusals(folder, tmp_path, monkeypatch):
    with pytest.raises(NetmendError, match="not empty"):
        netmend.fill(folder, out=folder, overwrite=True)
    with pytest.raises(NetmendError, match="name a folder"):
        netmend.fill(folder, out=tmp_path / "a.rrd")
    (tmp_path / "a.rrd").write_bytes((folder / "r0/port 1.rrd").read_bytes()[:5000])
    with pytest.raises(NetmendError, match=r"a\.rrd"):
        netmend.fill([folder, tmp_path / "a.rrd"], out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["a.rrd"]
    monkeypatch.setenv("PATH", "")
    with pytest.raises(NetmendError, match="apt install rrdtool"):
        read(folder)


def test_an_archive_holds_rates_already(folder):
    path = next(folder.rglob("*.rrd"))
    plain, bits = (netmend.fill(path, rate=rate).values["value"] for rate in (None, "bit/s"))
    np.testing.assert_allclose(bits, 8 * plain)
