import json
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from samples import by_labels, matrix_of, read, traffic

import netmend
from netmend import NetmendError

START = 1772409600
TIMES = [START + 300 * n for n in range(48)]


def points(row):
    return [(time, x) for time, x in zip(TIMES, row.tolist(), strict=True) if not np.isnan(x)]


def test_graphite_render_json(tmp_path):
    answer = [
        {"datapoints": [[dict(points(row)).get(t), t] for t in TIMES], "target": f"r{n}.in"}
        for n, row in enumerate(traffic())
    ]
    (tmp_path / "render").write_text(json.dumps(answer))
    dataset = read(tmp_path / "render")
    np.testing.assert_array_equal(matrix_of(dataset), traffic())
    assert (list(by_labels(dataset))[2], dataset.time.step) == (("r2.in",), 300e6)
    answer[0]["datapoints"] = answer[0]["datapoints"][::2]
    (tmp_path / "render").write_text(json.dumps(answer))
    with pytest.raises(NetmendError, match="300 to 600 seconds"):
        read(tmp_path / "render")


def prometheus_answer():
    result = [
        {
            "metric": {"__name__": "rate", "job": "web", "status": str(200 + n)},
            "values": [[t, str(x)] for t, x in points(row)],
        }
        for n, row in enumerate(traffic())
    ]
    result[0]["values"].append([TIMES[5], "+Inf"])
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


@pytest.mark.parametrize("part", [lambda x: x, lambda x: x["data"], lambda x: x["data"]["result"]])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_saved_prometheus_answer(tmp_path, part, indent):
    (tmp_path / "a.json").write_text(json.dumps(part(prometheus_answer()), indent=indent))
    filled = netmend.fill(tmp_path / "a.json")
    np.testing.assert_array_equal(matrix_of(filled.mended.dataset), traffic())
    row = filled.to_table().filter(value_status="filled").row(0, named=True)
    assert (row["time"], row["job"], row["status"]) == (TIMES[5], "web", "200")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": "error", "errorType": "bad_data", "error": "parse error"}, "parse error"),
        (prometheus_answer() | {"warnings": ["truncated"]}, "incomplete.*truncated"),
        ({"status": "success", "data": {"resultType": "matrix", "result": []}}, "no samples"),
    ],
)
def test_a_failed_prometheus_answer_says_why(tmp_path, answer, message):
    (tmp_path / "a.json").write_text(json.dumps(answer))
    with pytest.raises(NetmendError, match=message):
        read(tmp_path / "a.json")


@pytest.mark.parametrize("tags", [1, 40])
def test_a_zabbix_export_keeps_its_lists_and_leaves_out_text_items(tmp_path, tags):
    lists = {"groups": ["Net", "Zürich"], "item_tags": [{"tag": "c", "value": "x"}] * tags}
    item = {"host": {"host": "r0", "name": "R 0"}, **lists, "name": "Bits", "ns": 5}
    rows = [
        item | {"itemid": 400 + n, "clock": t, "value": x, "type": 0}
        for n, row in enumerate(traffic())
        for t, x in points(row)
    ]
    rows.append(item | {"itemid": 9, "clock": START, "value": "IOS 15.2", "type": 1})
    (tmp_path / "h.ndjson").write_text("\n".join(map(json.dumps, rows)))
    filled = netmend.fill(tmp_path / "h.ndjson", out=tmp_path / "out.csv")
    np.testing.assert_array_equal(matrix_of(filled.mended.dataset), traffic())
    assert "1 rows that hold no measurement" in str(filled.summary)
    row = pl.read_csv(tmp_path / "out.csv").filter(status="filled").row(0, named=True)
    assert {name: json.loads(row[name]) for name in lists} == lists


def influx_block(result, kind, tags, rows):
    blanks = "," * len(tags)
    lines = [
        f"#group,false,false,false,false{',true' * len(tags)}",
        f"#datatype,string,long,dateTime:RFC3339,{kind}{',string' * len(tags)}",
        f"#default,{result},,,{blanks}",
        f",result,table,_time,_value,{','.join(tags)}",
        *(f",,0,{np.datetime64(t, 's')}Z,{x},{','.join(tags.values())}" for t, x in rows),
    ]
    return "\r\n".join(lines) + "\r\n\r\n"


def test_influxdb_blocks_may_differ_in_columns_and_types(tmp_path):
    first, second, third = map(points, traffic())
    text = influx_block("a", "double", {"_field": "in"}, first)
    text += influx_block("b", "double", {"_field": "in"}, second)
    text += influx_block("b", "string", {"_field": "descr"}, [(START, "uplink")])
    text += influx_block("c", "double", {"site": "ams", "_field": "out"}, third)
    (tmp_path / "q.csv").write_bytes(text.encode())
    dataset = read(tmp_path / "q.csv")
    assert sorted(np.nansum(matrix_of(dataset), axis=1)) == sorted(np.nansum(traffic(), axis=1))
    assert "line 108, 'uplink'" in dataset.notes[-1]
    error = "#datatype,string,long\n,error,reference\n,query timed out,897\n"
    (tmp_path / "q.csv").write_bytes((text + error).encode())
    with pytest.raises(NetmendError, match="query timed out"):
        read(tmp_path / "q.csv")


@pytest.mark.skipif(not shutil.which("rateup"), reason="needs MRTG's rateup on PATH")
@pytest.mark.parametrize("options", [[], ["-z"]], ids=["last value", "unknaszero"])
def test_a_folder_of_real_mrtg_logs(tmp_path, options):
    rates = np.random.default_rng(0).integers(1000, 9000, (2, 2, 30))
    for name, counters in zip(("r1", "r2"), 300 * rates.cumsum(axis=2), strict=True):
        for slot, (into, out) in enumerate(counters.T.tolist()):
            if name == "r2" or not 10 <= slot < 24:  # Over an hour with no poll.
                poll = [str(START + 300 * slot), *options, "u", str(into), str(out), "1000000"]
                subprocess.run(["rateup", f"{tmp_path}/", name, *poll], check=True)
    (tmp_path / "r1.html").write_text("<html>")
    (tmp_path / "run.log").write_text("Daemonizing MRTG ...\n")
    expected = rates[..., 1:].astype(float)
    expected[0, :, 9:24] = np.nan
    series = by_labels(read(tmp_path))
    assert list(series) == [(log, way) for log in ("r1.log", "r2.log") for way in ("in", "out")]
    np.testing.assert_array_equal(list(series.values()), expected.reshape(4, -1))
    assert read(tmp_path / "r2.log").time.start == (START + 300) * 10**6


def test_a_quiet_link_keeps_its_zeros_and_a_log_has_coarser_parts(tmp_path):
    fine = [(START - 300 * n, n % 3) for n in range(30)]
    coarse = [(START - 9000 - 1800 * n, 5 + n % 2) for n in range(20)]
    rows = "".join(f"{time} {x} {x} 9 9\n" for time, x in fine + coarse)
    (tmp_path / "a.log").write_text(f"{START} 123 456\n{rows}")
    assert matrix_of(read(tmp_path / "a.log"))[0].tolist() == [x for _, x in fine[::-1]]
    assert matrix_of(read(tmp_path / "a.log", step="30min"))[0].tolist() == [6, 5] * 10


def test_an_mrtg_log_holds_rates_already(tmp_path):
    rows = "".join(f"{START - 300 * n} 1000 1000 1000 1000\n" for n in range(60))
    (tmp_path / "r1.log").write_text(f"{START} 5 5\n{rows}")
    assert set(netmend.fill(tmp_path / "r1.log", rate="bit/s").values["value"]) == {8000}
