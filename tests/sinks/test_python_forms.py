"""What Python users see: plots, short forms, and the keywords in `help()`."""

import inspect
from dataclasses import fields, replace
from operator import attrgetter
from typing import get_type_hints

import numpy as np
import polars as pl
import pytest
from samples import long_table

import netmend
from netmend.api.keywords import HistoryOptions, ReadingOptions
from netmend.parsing.options import Reading


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    yield (pyplot := pytest.importorskip("matplotlib.pyplot"))
    pyplot.close("all")


def test_a_plot_has_the_chosen_series_fills_on_its_own_clock(ports, pyplot):
    first, second = ports.plot(("acme", "ge1")).axes
    assert (first.get_title("left"), second.get_ylabel()) == ("acme · ge1", "out (bit/s)")
    times, fills = next(line for line in second.lines if line.get_label() == "filled").get_data()
    assert times[0] == np.datetime64("2026-03-02T00:00")
    assert np.flatnonzero(~np.isnan(fills)).tolist() == list(range(39, 71))
    np.testing.assert_array_equal(fills[39:71], ports.mended.estimates["out"].values[1, 39:71])


def test_a_plot_shows_the_largest_series_unless_told(ports, pyplot):
    assert {axes.get_title("left")[:6] for axes in ports.plot().axes} == {"firm09"}


def test_a_name_is_not_typeset_as_mathematics(pyplot):
    table = pl.DataFrame({"time": [1, 2, 3], "host": r"$\nonsense$", "value": [1, None, 3]})
    figure = netmend.fill(table, keys="host").plot()
    figure.canvas.draw()
    assert figure.axes[0].get_title("left") == r"$\nonsense$"


def test_a_summary_is_short_and_its_html_escapes(ports):
    assert repr(ports) == repr(ports.summary) == str(ports.summary)
    assert len(repr(ports.summary.columns)) < 400
    page = replace(ports.summary, warnings=("<b>odd",))._repr_html_()
    assert "&lt;b&gt;odd" in page and "<td>in (bit/s)</td>" in page
    assert f"<td>{ports.summary.accuracy.expected.l1:.1%}</td>" in ports._repr_html_()


def test_editors_are_told_the_keywords_that_exist():
    reading = {f.name: f.type for f in fields(Reading) if f.name not in ("minimum", "maximum")}
    assert get_type_hints(ReadingOptions) == reading
    assert [name for name in reading if name not in ReadingOptions.__doc__] == []
    assert set(get_type_hints(HistoryOptions)) == {
        *reading,
        *inspect.signature(netmend.Stream).parameters,
    }


@pytest.mark.parametrize("name", ["fill", "evaluate", "decompose", "Stream.from_history"])
def test_help_shows_each_keyword_with_its_default(name):
    function = attrgetter(name)(netmend)
    parameters = inspect.signature(function).parameters
    assert "options" not in parameters and parameters["encoding"].default == "utf-8"
    assert parameters["seed"].default == 0 and "timezone: The zone" in function.__doc__


def test_an_evaluation_has_a_table_for_notebooks():
    evaluation = netmend.evaluate(long_table().rename({"value": "<b>"}), methods="interpolation")
    page = evaluation._repr_html_()
    assert f"<td>{evaluation.scores['interpolation']['all'].ter:.4g}</td>" in page
    assert "&lt;b&gt;" in page and "<b>" not in page
