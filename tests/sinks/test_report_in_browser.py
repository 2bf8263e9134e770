import shutil
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from samples import long_table, traffic

import netmend

playwright = pytest.importorskip("playwright.sync_api")
SCRIPT = "</script><script>document.title='ran'</script><img src=x onerror=alert(1)>"
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def open_report(filled, width=1280, **options):
        filled.report(tmp_path / "r.html", **options)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((tmp_path / "r.html").as_uri())
        page.wait_for_selector("figure .grid", state="attached")
        return page

    yield open_report
    page.close()
    assert faults == []


def test_a_browser_shows_a_script_as_text(opened):
    table = long_table().with_columns(pl.col("origin", "destination").replace("a", SCRIPT))
    table = table.with_columns(pl.col("value").alias(SCRIPT))
    page = opened(netmend.fill(table, values=["value", SCRIPT]), title=SCRIPT, percentile=95)
    assert page.title() == page.inner_text("h1") == SCRIPT
    assert f"{SCRIPT} → b: {SCRIPT}" in page.locator("figcaption b").all_inner_texts()
    assert page.locator("script").count() == page.locator("img").count() == 2


def test_the_smallest_series_can_be_found_and_read(ports, opened):
    page = opened(ports, percentile=95)
    assert "acme" not in page.inner_text("#charts figcaption b")
    page.fill("#find", "ACME labs ge1")
    titles = ["acme-labs · ge1: in", "acme-labs · ge1: out"]
    playwright.expect(page.locator("figcaption b")).to_have_text(titles)
    assert page.locator(".percentiles tbody tr:visible").count() == 2

    figure = page.locator("figure").first
    figure.locator("select").select_option(label="Gap of 7.5 h, 2026-03-02 15:00")
    band, grid = (figure.locator(f"path.{kind}").bounding_box() for kind in ("band", "grid"))
    assert band["width"] / grid["width"] == pytest.approx(1 / 3, abs=0.02)
    assert band["x"] - grid["x"] == pytest.approx(grid["width"] / 3, rel=0.04)

    figure.locator("svg").hover()
    reading = figure.locator(".facts").inner_text().split()
    hours, minutes = map(int, reading[1].split(":")[:2])
    truth = ports.mended.estimates["in"].values[3, 4 * hours + minutes // 15]
    assert (reading[2], reading[4]) == ("filled", "Mbit/s")
    assert float(reading[3]) * 1e6 == pytest.approx(truth, rel=0.02)

    relative = ports.summary.columns["in"].relatives["acme-labs · ge1"][-1].series
    figure.locator("a").last.click()
    playwright.expect(page.locator("figcaption b").first).to_have_text(f"{relative}: in")


@pytest.mark.parametrize("width", [320, 1280])
def test_no_labels_overlap_or_leave_the_page(ports, opened, width):
    page = opened(ports, width, percentile=95)
    page.locator("select").first.select_option(index=1)
    boxes = page.eval_on_selector_all("svg text, .map span, small span, figcaption *", BOXES)
    boxes = [box for box in boxes if box["width"]]
    assert len(boxes) > 70 and page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
    for a, b in combinations(boxes, 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.parametrize("data", [-traffic(), 1e-9 * traffic(), [[0, np.nan, 0]], [[1], [np.nan]]])
def test_odd_data_is_charted(data, opened):
    charts = opened(netmend.fill(data)).inner_html("#charts")
    assert charts.count("<svg") == len(data) and "NaN" not in charts and "undefined" not in charts
