"""The written text, as the official client library's strict parser reads it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.openmetrics.parser import text_string_to_metric_families

import netmend

START = datetime(2026, 3, 2, tzinfo=UTC)


def table(start=START, step=timedelta(minutes=5), **columns):
    times = [start + n * step for n in range(8)]
    return pl.DataFrame({"time": times, "value": [5, 3, None, 4, None, None, 6, 2]} | columns)


def written(folder, data, **options):
    netmend.fill(data, out=folder / "out.om", **options)
    text = (folder / "out.om").read_bytes().decode()
    return {family.name: family.samples for family in text_string_to_metric_families(text)}


def test_an_inactive_cell_has_a_status_and_no_value(tmp_path):
    families = written(tmp_path, table(step=timedelta(seconds=0.5)), max_gap=1)
    assert list(families) == [f"netmend_value{x}" for x in ("", "_lower", "_upper", "_status")]
    assert [x.value for x in families["netmend_value_status"]] == [0, 0, 2, 0, 4, 4, 0, 0]
    times = [float(x.timestamp) - START.timestamp() for x in families["netmend_value"]]
    assert times == [0, 0.5, 1, 1.5, 3, 3.5]


@settings(max_examples=15)
@given(st.text('a"\\n\n\r,}#é =', min_size=1))
def test_any_label_stays_text(tmp_path_factory, label):
    data = table(**{"1st hop": f"<{label}>", "__name__": "up"})
    families = written(tmp_path_factory.mktemp("om"), data, keys="1st hop", values="value")
    labels = {"label_1st_hop": f"<{label}>", "label___name__": "up"}
    assert [sample.labels for sample in families["netmend_value"]] == 8 * [labels]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.array([[1, np.nan, 2.0]]), "needs dates and times"),
        (table(START.replace(tzinfo=None)), "UTC, with timezone="),
        (table(**{"host": "a", "in bytes": 1.5, "in_bytes": 2.5}), "both be 'netmend_in_bytes'"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(tmp_path, data, words):
    with pytest.raises(netmend.NetmendError, match=words):
        written(tmp_path, data)
    assert not list(tmp_path.iterdir())


def test_names_that_differ_stay_different(tmp_path):
    labels = {"host.name": "a", "host_name": "b", "host name": "c", "端口": "d", "设备": "e"}
    data = table(**labels, größe=1.5, grüße=2.5)
    families = written(tmp_path, data, keys=list(labels))
    assert {"netmend_gr_f6__df_e", "netmend_gr_fc__df_e"} < set(families)
    found = families["netmend_value"][0].labels
    assert (found["host_2e_name"], found["host_name"], len(found)) == ("a", "b", 5)
