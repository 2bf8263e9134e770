import math
import re
import shutil

import numpy as np
import pytest

import netmend
from benchmarks import interfaces
from benchmarks.interface_forms import FORMATS, FRAMES, Forms, simulated
from benchmarks.interface_tools import PAIRS, TOOLS
from netmend.parsing.options import Reading
from netmend.sources.files.read import read_dataset

FORMS = Forms(simulated((3, 4, 30), 0.7))


@pytest.mark.parametrize(
    ("part", "rows", "columns"),
    [
        ("arrays", ["tiny"], 3),
        ("features", interfaces.FEATURES, 5),
        ("formats", interfaces.INTERFACES, 1),
        ("tools", [name for name in TOOLS if name != "RRD"] + ["OpenMetrics, written"], 3),
        ("streams", ["dict", "xarray", "command, CSV", "command, JSON Lines"], 1),
    ],
)
def test_every_row_has_its_figures(capsys, monkeypatch, part, rows, columns):
    monkeypatch.setattr(interfaces, "SHORT_SECONDS", 1e-9)
    interfaces.main([part, "--quick", "--inputs", "tiny"])
    lines = re.findall(r"(?m)^\| (.*) \|$", capsys.readouterr().out)
    table = {name: cells for name, *cells in (line.split(" | ") for line in lines)}
    for name in rows:
        assert all(math.isfinite(float(cell)) for cell in table[name][-columns:])


@pytest.mark.parametrize("name", [*FRAMES, *FORMATS])
def test_every_form_holds_the_same_measurements(tmp_path, name):
    if name in FRAMES:
        data = getattr(FORMS, FRAMES[name])
    else:
        ending, form, _, write = FORMATS[name]
        write(getattr(FORMS, form), data := tmp_path / f"in.{ending}")
    (measure,) = netmend.fill(data).mended.dataset.measures.values()
    np.testing.assert_allclose(measure.values, FORMS.array.reshape(12, -1), rtol=1e-12)


@pytest.mark.parametrize("name", TOOLS)
def test_each_tools_files_are_read_as_that_tools(tmp_path, name):
    if name == "RRD" and not shutil.which("rrdtool"):
        pytest.skip("needs rrdtool")
    TOOLS[name].write(tmp_path, 2000)
    dataset = read_dataset(tmp_path, Reading())
    assert len(dataset.keys) == {"MRTG": 4, "RRD": 2}.get(name, PAIRS)
    assert dataset.time.step == 300e6


def test_reused_work_gives_the_same_fill_and_is_not_done_again(monkeypatch):
    with interfaces.numerical_work("reused", timed=True):
        first = netmend.fill(FORMS.array).values
    monkeypatch.setattr(interfaces.NUMERICAL[0], None)
    with interfaces.numerical_work("reused", timed=False):
        np.testing.assert_array_equal(netmend.fill(FORMS.xarray).values, first)
