import base64
import io
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from samples import long_table, traffic

import netmend
from netmend.sinks.report import charts
from netmend.sinks.report.page import render
from netmend.status import Status

SCRIPT = "<script>document.title='ran'</script>"


def test_a_browser_shows_a_script_as_text(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    table = long_table().with_columns(pl.col("origin", "destination").replace("a", SCRIPT))
    netmend.fill(table).report(tmp_path / "r.html", title=SCRIPT)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/p"]
    page = subprocess.check_output([*command, (tmp_path / "r.html").as_uri()], timeout=60).decode()
    assert "<script" not in page
    assert "<figcaption>&lt;script&gt;document.title='ran'&lt;/script&gt; → b<" in page
    assert page.count("<svg") == 4


@pytest.mark.parametrize("data", [traffic(), -traffic(), [[0, np.nan, 0]], [[1.0], [np.nan]]])
def test_any_data_gives_a_page_that_loads_nothing(data):
    filled = netmend.fill(data)
    page = render(filled.mended, filled.summary)
    assert all(link.startswith("data:") for link in re.findall(r'(?:href|src)="([^"]*)', page))
    assert not re.search(r"\bnan\b|url\(|@import", re.sub(r'data:[^"]*', "", page))


def test_the_gap_map_puts_each_gap_in_its_place():
    image = pytest.importorskip("PIL.Image")
    status = np.zeros((4000, 3000), np.uint8)
    status[:1000, 1500:] = Status.INACTIVE
    picture = charts.gap_map(status, {}, np.arange(3000))
    png = base64.b64decode(re.search(r'base64,([^"]*)', picture)[1])
    white = (np.asarray(image.open(io.BytesIO(png))) == 255).all(axis=2)
    np.testing.assert_array_equal(white, status[::10, ::3] > 0)


def test_the_page_for_geant_is_small(real_data):
    with np.load(real_data / "geant.npz") as trace:
        filled = netmend.fill(trace["x"][..., -1500:])
        page = render(filled.mended, filled.summary)
    assert len(page.encode()) < 2_000_000
