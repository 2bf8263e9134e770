"""The report as a file. test_report_in_browser.py has what its script does."""

import base64
import json
import re
import tracemalloc
import zlib
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import read, traffic

import netmend
from netmend.models.result import Estimate, Method
from netmend.models.settings import FillSettings
from netmend.sinks.choice import chosen_rows
from netmend.sinks.markup import short
from netmend.sinks.report import contents
from netmend.sinks.report.gap_map import mixed_colours
from netmend.sinks.report.packing import LEVELS, packed
from netmend.slots.dataset import Mended
from netmend.status import Status


@pytest.fixture
def page_of(tmp_path):
    def write(filled, **options):
        filled.report(tmp_path / "r.html", **options)
        return (tmp_path / "r.html").read_text("utf-8")

    return write


def data_in(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def unpacked(chart):
    line, _, rest = zlib.decompress(chart).partition(b"\n")
    planes = np.frombuffer(rest, np.uint8).reshape(4, -1).T.copy().view("<i4").reshape(7, -1)
    return json.loads(line), planes


def all_text(page):
    """With what the charts hold in compressed form."""
    charts = [chart for series in data_in(page)["charts"] for chart in series]
    headers = [unpacked(base64.b64decode(chart))[0] for chart in charts]
    return re.sub(r"[\w+/]{100,}", "", page) + json.dumps(headers)


def noise(series, slots):
    """A result that compresses as badly as any."""
    rng = np.random.default_rng(0)
    values = rng.random((series, slots), np.float32)
    status = 2 * rng.integers(2, size=values.shape, dtype=np.uint8)
    estimate = Estimate(values, values * 0.7, values * 1.3, status)
    dataset = read(values)
    (name,) = dataset.measures
    mended = Mended(dataset, {name: estimate})
    return netmend.Filled(mended, FillSettings(), {name: Method((), None, None)}, {})


@pytest.mark.parametrize("data", [traffic(), -traffic(), [[0, np.nan, 0]], [[1.0], [np.nan]]])
def test_any_data_gives_a_page_that_loads_nothing(data, page_of):
    page = all_text(page_of(netmend.fill(data), percentile=95))
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:href|src)="(.*?)"', page)
    )
    assert not re.search(r"\b(nan|NaN|inf|Infinity)\b|url\(|@import", page)


def test_the_percentile_table_has_the_quantiles_with_units(ports, page_of):
    page = page_of(ports, percentile=95)
    assert "95th percentile of out" in page
    for value in ports.quantile(0.95)["out_value"]:
        assert f"<b>{short(value, 'bit/s', 5)}</b>" in page
    assert "percentile of" not in page_of(ports)


@pytest.mark.parametrize("sum_by", [None, "series"])
def test_a_bill_of_two_directions_is_shown_only_with_both(page_of, sum_by):
    names = ["a_in", "a_out", "b_in", "b_out"]
    values = np.outer([1, 2, 7, 5], np.ones(40))
    table = pl.DataFrame({"time": np.tile(range(40), 4), "series": np.repeat(names, 40)})
    filled = netmend.fill(table.with_columns(value=values.ravel()), sum_by=sum_by)
    page = page_of(filled, series=names[1:], percentile=95, max_of=["in", "out"])
    assert re.findall(r">(\w+)</a></td><td><b>(\d+)", page) == [("b", "7")]
    charts = [unpacked(base64.b64decode(chart))[0] for (chart,) in data_in(page)["charts"]]
    assert [chart.get("percentile") for chart in charts] == [None, 7, 7]


def test_the_larger_of_two_value_columns_makes_one_table(ports, page_of):
    page = page_of(ports, percentile=95, max_of=["in", "out"])
    assert re.findall("95th percentile[^<]*", page) == [
        "95th percentile of the larger of in and out"
    ]
    assert (
        f"<b>{short(ports.quantile(0.95, max_of=['in', 'out'])['value'][0], 'bit/s', 5)}<" in page
    )


def test_a_total_that_disagrees_is_listed_first(page_of):
    folder = Path(__file__).parents[2] / "examples" / "totals"
    given = {"totals": folder / "links.csv", "topology": folder / "topology.csv"}
    filled = netmend.fill(folder / "traffic.csv", **given)
    (odd,) = filled.summary.columns["mbps"].method.totals.disagreeing
    first = re.search(r"verdict.*?<tr>(.*?)</tr>", page_of(filled))[1]
    assert escape(odd.name) in first and "disagrees" in first
    assert escape(odd.name) not in page_of(filled, series="Paris -> Madrid")


def test_chosen_series_come_with_no_word_of_the_others(ports, page_of):
    filled = netmend.Filled.__new__(netmend.Filled)
    vars(filled).update(vars(ports))
    filled.summary = replace(ports.summary, notes=("firm01.csv",), warnings=("firm02 is odd",))
    assert {"firm01.csv", "firm02 is odd"} <= set(
        re.findall(r"firm0\S+csv|firm02 is odd", page_of(filled))
    )
    assert "acme · ge1" in str(filled.summary.columns["in"].relatives["acme · ge0"])
    assert "ge1" not in all_text(page_of(filled, series="acme · ge0"))

    page = page_of(filled, series="acme", percentile=95)
    assert data_in(page)["names"] == ["acme · ge0", "acme · ge1"]
    assert not re.search("firm|labs|24 series", all_text(page))
    assert "<b>60</b>cells filled" in page


@pytest.mark.parametrize(
    ("series", "rows"),
    [
        ("acme · ge1", [1]),
        ("acme", [0, 1]),
        (("acme-labs", "ge0"), [2]),
        ("customer=acme, port=ge1", [1]),
        ({"customer": ["acme", "firm00"], "port": "ge0"}, [0, 4]),
        (["firm00", "acme · ge0", "firm00"], [4, 5, 0]),
    ],
)
def test_ways_to_choose_series(ports, series, rows):
    assert chosen_rows(ports.mended.dataset, series).tolist() == rows


@pytest.mark.parametrize("series", ["acm", "", [], {}, {"site": "acme"}, ("acme", "ge7"), "port="])
def test_a_choice_that_matches_nothing_writes_nothing(ports, series, tmp_path):
    with pytest.raises(netmend.NetmendError, match="series"):
        ports.report(tmp_path / "r.html", series=series)
    assert not list(tmp_path.iterdir())


def test_a_label_of_two_keys_needs_its_key():
    dataset = read(np.ones((3, 3, 5)))
    assert chosen_rows(dataset, ["1->2", (2, 0)]).tolist() == [5, 6]
    with pytest.raises(netmend.NetmendError, match="say which"):
        chosen_rows(dataset, 1)


def test_merged_slots_keep_the_peak_and_the_ends_of_the_longest_gap():
    values = np.random.default_rng(1).random(100_000)
    status = np.where(values < 0.1, Status.FILLED, Status.MEASURED)
    values[777], status[777] = 9, Status.MEASURED
    status[50_000:50_043], status[[49_999, 50_043]] = Status.FILLED, Status.MEASURED
    chart = packed(Estimate(values, values, values, status), {}, 3000)
    header, (lengths, least, rise, *_) = unpacked(chart)
    starts = np.cumsum(lengths) - lengths
    assert len(chart) <= 3000 and lengths.sum() == len(values)
    assert header["gaps"][0] == [50_000, 50_043]
    assert header["usual"] * np.sinh(header["ends"]) == pytest.approx([0, 9])
    assert (least + rise)[starts <= 777][-1] == LEVELS + 1
    assert {50_000, 50_043} <= set(starts) and not least[
        (starts >= 50_000) & (starts < 50_043)
    ].any()


def test_a_spike_leaves_the_other_values_their_detail():
    values = np.append(np.linspace(100, 200, 50), 1e7)
    header, planes = unpacked(packed(Estimate(values, values, values, np.zeros(51)), {}, 3000))
    shown = header["usual"] * np.sinh(header["ends"][1] * (planes[1] - 1) / LEVELS)
    np.testing.assert_allclose(shown, values, rtol=0.012)


def test_the_gap_map_puts_each_gap_in_its_place():
    status = np.zeros((4000, 3000), np.uint8)
    status[:1000, 1500:] = Status.INACTIVE
    white = (mixed_colours(status, np.arange(4000), 400) == 255).all(axis=2)
    np.testing.assert_array_equal(white, status[::10, ::3] > 0)


def test_a_thousand_series_of_noise_take_under_ten_megabytes(page_of):
    page = page_of(noise(1000, 4000))
    assert len(page.encode()) < 10_000_000 and len(data_in(page)["charts"]) == 1000


def test_past_the_most_charts_the_page_says_so_and_needs_little_memory(page_of, monkeypatch):
    monkeypatch.setattr(contents, "MOST_CHARTS", 10)
    filled = noise(4000, 4000)
    assert filled.summary.series == 4000
    tracemalloc.start()
    page = page_of(filled)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "Only the largest 10 series" in page and len(data_in(page)["names"]) == 10
    assert peak < filled.mended.dataset.measures["value"].values.nbytes / 2


def test_the_page_for_geant_is_small(real_data, page_of):
    with np.load(real_data / "geant.npz") as trace:
        assert len(page_of(netmend.fill(trace["x"][..., -1500:])).encode()) < 2_000_000
