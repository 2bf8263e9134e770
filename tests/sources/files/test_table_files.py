import csv
import gzip
import io
import json
import zipfile
from unittest.mock import Mock

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_is_traffic, by_labels, long_table, long_text, matrix_of, read, traffic

import netmend
from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.sources.files import guards, json_lines
from netmend.sources.files import paths as sources

AS_SAVED = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "padding": lambda t: t.replace(",", ", "),
    "windows": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "old mac": lambda t: t.replace("\n", "\r"),
    "title": lambda t: "Traffic,,,\nExported,2026-03-09,,\n\n" + t,
    "excel's sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "empty rows": lambda t: t.replace("\n", "\n\n  \n", 2) + ",,,\n\n",
    "trailing separators": lambda t: t.replace("\n", ",\n"),
    "capitals": lambda t: t.replace("time,origin", "TIME , Origin"),
    "spaces": lambda t: t.replace(" ", "T").replace(",", "  "),
    "influxdb": lambda t: "#group,false,true,true\n#default,_result,,\n" + t,
    "joined by cat": lambda t: t + t,
    "no header": lambda t: t.partition("\n")[2],
}


@pytest.mark.parametrize("change", AS_SAVED.values(), ids=AS_SAVED)
def test_csv_as_people_save_it(tmp_path, change):
    (tmp_path / "t [1].CSV").write_bytes(change(long_text()).encode())
    assert_is_traffic(read(tmp_path / "t [1].CSV"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t + "2026-03-02 04:00:00,a,b\n", "line 142 .* 3 fields"),
        (lambda t: t + "2026-03-02 04:00:00,a,b,1,2\n", "line 142 .* 5 fields"),
        (lambda t: "Title\n\n" + t + "soon,a,b,9\n2026-03-02 04:00:00,a,b,1", "line 144 .*'soon'"),
        (lambda t: t + ",a,b,9\n", "line 142 "),
        (lambda t: t + "2026-03-02 04:00:00,Paris, France,b,9\n", "line 142 .* 5 fields"),
        (lambda t: t + "2026-03-02 04:00:00,zz,9\n", "line 142 .* 3 fields"),
        (lambda t: t.replace("destination", "origin"), "more than once"),
        (lambda t: t.partition("\n")[0], "no rows"),
        (lambda t: "", "empty"),
        (lambda t: "time;value\n1;980\n2;1.234\n", "line 3 .*decimal="),
    ],
)
def test_a_broken_csv_names_its_line(tmp_path, change, message):
    (tmp_path / "t.csv").write_text(change(long_text()))
    with pytest.raises(NetmendError, match=message):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(tmp_path, encoding):
    (tmp_path / "t.csv").write_text(long_text().replace(",c,", ",Zürich,"), encoding)
    with pytest.raises(NetmendError, match="encoding="):
        read(tmp_path / "t.csv")
    assert ("b", "Zürich") in by_labels(read(tmp_path / "t.csv", encoding=encoding))


@pytest.mark.parametrize(
    "ending", ["csv", "tsv", "csv.gz", "jsonl.xz", "csv.bz2", "jsonl", "parquet", "xlsx"]
)
def test_every_table_format_gives_back_what_was_written(tmp_path, ending):
    table = long_table(traffic() / 7).with_columns(
        pl.col("time").dt.replace_time_zone("Asia/Kolkata")
    )
    filled = netmend.fill(table, out=tmp_path / f"t.{ending}")
    dataset = read(tmp_path / f"t.{ending}", keys=["origin", "destination"], values="value")
    np.testing.assert_array_equal(matrix_of(dataset).T.ravel(), filled.values["value"])
    assert dataset.time.start == filled.mended.dataset.time.start


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("base", [2**53, 2**63, -(2**62)])
def test_64_bit_integers_come_out_as_they_went_in(tmp_path, ending, base):
    numbers = [base + 7, "NaN", base + 3, base + 5]
    (tmp_path / "in.csv").write_text("t,n\n" + "".join(f"{t},{n}\n" for t, n in enumerate(numbers)))
    netmend.fill(tmp_path / "in.csv", out=tmp_path / f"out.{ending}")
    exact = read(tmp_path / f"out.{ending}", keys=[], values="n").measures["n"].exact
    assert exact[0, [0, 2, 3]].tolist() == [base + 7, base + 3, base + 5]


@given(
    st.lists(
        st.text("ab=+-@'\",;\n<0.", min_size=1).map(str.strip).filter(bool),
        min_size=1,
        max_size=4,
        unique=True,
    )
)
def test_any_label_survives_csv_and_never_starts_a_formula(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("labels") / "t.csv"
    rows = [(t, label, 1.5) for t in range(3) for label in labels]
    netmend.fill(pl.DataFrame(rows, ["time", "node", "value"], orient="row"), out=path)
    for _, cell, *_ in csv.reader(io.StringIO(path.read_text())):
        assert cell[0] not in "=@+-" or not cell[1:].strip("0.,")
    assert set(read(path, keys="node", values="value").modes[0].labels) == set(labels)


@pytest.mark.parametrize(
    ("label", "written"),
    [("+1+1", "'+1+1"), ("-2*3", "'-2*3"), ("-\n1+A1", "'-\n1+A1"), ("-5", "-5")],
)
def test_a_label_that_would_be_computed_gets_an_apostrophe(tmp_path, label, written):
    netmend.fill(long_table().with_columns(origin=pl.lit(label)), out=tmp_path / "t.csv")
    assert pl.read_csv(tmp_path / "t.csv", infer_schema=False)["origin"][0] == written


@pytest.mark.parametrize("label", ["=1+1", "{=A1}", "<r><t>x</t></r>", "http://a.example", "007"])
def test_a_label_stays_text_in_a_sheet(tmp_path, label):
    netmend.fill(long_table().with_columns(origin=pl.lit(label)), out=tmp_path / "t.xlsx")
    time, cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2][:2]
    assert (cell.value, cell.data_type, cell.hyperlink) == (label, "s", None)
    assert time.value == long_table()["time"].min()


def test_numbers_shown_with_leading_zeros_are_labels(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "node", "value"])
    for row in range(400):
        book.active.append([row // 2, 7 + row % 2, 1.5 + row % 7])
        book.active.cell(row + 2, 2).number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert list(read(tmp_path / "t.xlsx").modes[0].labels) == ["007", "008"]


def test_the_sheet_with_the_table_is_found_under_its_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("data")
    for row in [["Traffic"], [], long_table().columns, *long_table().rows()]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert_is_traffic(read(tmp_path / "t.xlsx"))


def test_a_wide_file_stays_wide_unless_asked(tmp_path):
    wide = long_table().select("time", "value", pair=pl.format("{}->{}", "origin", "destination"))
    wide = wide.pivot("pair", index="time").select("b->c", "time", "a->b", "b->a")
    wide.write_csv(tmp_path / "wide.csv")
    assert_is_traffic(read(tmp_path / "wide.csv"))
    filled = netmend.fill(tmp_path / "wide.csv", out=tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.columns == wide.columns
    assert out["a->b"].set(wide["a->b"].is_null(), None).equals(wide["a->b"])
    filled.save(tmp_path / "out.csv", long=True)
    assert pl.read_csv(tmp_path / "out.csv").shape == (144, 7)


def test_globs_folders_archives_and_partitions(tmp_path):
    header, *lines = long_text().splitlines(keepends=True)
    (tmp_path / "days").mkdir()
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for n, part in enumerate([lines[:50], lines[50:]]):
            archive.writestr(f"{n}.csv", "".join([header, *part]))
            (tmp_path / f"days/{n}.csv.gz").write_bytes(
                gzip.compress("".join([header, *part]).encode())
            )
    long_table().write_parquet(tmp_path / "hive", partition_by="origin")
    for name in ("days", "days/*.gz", "all.zip", "hive"):
        assert_is_traffic(read(tmp_path / name))


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": "), (",", " : ")])
@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ({"b": 7}, {"b": 7}),
        ({"a": 0.5}, {"a": 0.5}),
        ({"a": None, "b": 7}, {"b": 7}),
        ({"n": {"y": 7}}, {"n.y": 7}),
    ],
)
def test_json_keys_and_types_that_first_appear_late_are_kept(late, expected, separators):
    rows = [{"a": 1, "n": {"x": 1}}] * 3000 + [late]
    text = "\n".join(json.dumps(row, separators=separators) for row in rows)
    table = json_lines.read(sources.RawFile("t.jsonl", text.encode()), Reading())
    last = {name: x for name, x in table.row(-1, named=True).items() if x and name != "#line"}
    assert last == expected


@pytest.mark.parametrize(("last", "readings"), [({"rtt": 2}, 1), ({"rtt": 2, "dup": 1}, 2)])
def test_json_lists_of_objects_are_read_again_only_for_a_late_key(last, readings, monkeypatch):
    rows = [{"result": [{"rtt": 1}, {"rtt": None}]}, {"result": []}] * 900 + [{"result": [last]}]
    monkeypatch.setattr(pl, "read_ndjson", reader := Mock(wraps=pl.read_ndjson))
    text = "\n".join(map(json.dumps, rows))
    table = json_lines.read(sources.RawFile("t.jsonl", text.encode()), Reading())
    assert table["result"][-1].to_list() == [last] and reader.call_count == readings


def test_json_arrays_and_nested_labels(tmp_path):
    rows = [
        {"time": str(time), "labels": {"origin": origin, "destination": target}, "value": value}
        for time, origin, target, value in long_table().rows()
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "t.json").write_text(json.dumps(rows, indent=1))
    assert_is_traffic(read(tmp_path / "t.jsonl"))
    assert_is_traffic(read(tmp_path / "t.json"))


def test_an_atlas_host_that_was_down_is_not_filled(tmp_path):
    rows = [
        {
            "prb_id": 7,
            "dst_addr": "192.0.2.1",
            "timestamp": 1772409600 + 240 * n,
            "avg": rtt,
            "result": [{"rtt": 1}],
        }
        for n, rtt in [(0, 9.5), (1, -1), (2, 9.25), (4, 9.75)]
    ]
    (tmp_path / "ping.json").write_text(json.dumps(rows))
    status = netmend.fill(tmp_path / "ping.json").status["avg"].to_list()
    assert status == ["measured", "inactive", "measured", "filled", "measured"]


@pytest.mark.parametrize(
    "ending",
    [
        "parquet",
        "xlsx",
        "npy",
        "npz",
        "mat",
        "tns",
        "xml",
        "jsonl",
        "csv.gz",
        "zip",
        "tar.gz",
        "csv",
    ],
)
def test_a_damaged_file_gets_a_message(tmp_path, ending):
    (tmp_path / f"t.{ending}").write_bytes(b"\x00\x01 not what it says" * 20)
    with pytest.raises(NetmendError, match=f"t.{ending}"):
        read(tmp_path / f"t.{ending}")


def test_input_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(guards, "MAX_BYTES", 2000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(long_text().encode()))
    with pytest.raises(NetmendError, match="limit"):
        read(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl"])
def test_writing_in_pieces_leaves_no_seam(tmp_path, monkeypatch, ending):
    filled = netmend.fill(long_table().with_row_index("id"), out=tmp_path / f"whole.{ending}")
    monkeypatch.setattr("netmend.sources.long._PIECE_ROWS", 20)
    filled.save(tmp_path / f"pieces.{ending}")
    assert (tmp_path / f"pieces.{ending}").read_text() == (tmp_path / f"whole.{ending}").read_text()


def test_parquet_written_in_pieces_is_the_same_table(tmp_path, monkeypatch):
    filled = netmend.fill(long_table(), out=tmp_path / "whole.parquet")
    monkeypatch.setattr("netmend.sources.long._PIECE_ROWS", 20)
    monkeypatch.setattr("netmend.sinks.write._ROWS_AT_ONCE", 20)
    filled.save(tmp_path / "pieces.parquet")
    pieces, whole = map(pl.read_parquet, sorted(tmp_path.iterdir()))
    assert pieces.equals(whole) and pieces.schema == whole.schema


def test_a_key_that_is_always_null_is_one_label(tmp_path):
    long_table().with_columns(site=None).write_ndjson(tmp_path / "t.jsonl")
    dataset = read(tmp_path / "t.jsonl", keys=["origin", "destination", "site"])
    np.testing.assert_array_equal(matrix_of(dataset), traffic())


def test_an_openmetrics_file_in_a_folder_is_no_input(tmp_path):
    (tmp_path / "in.csv").write_text("t,n\n1,5\n2,\n3,5\n")
    (tmp_path / "filled.om").write_text("# EOF\n")
    assert netmend.fill(tmp_path).values["n"].to_list() == pytest.approx([5, 5, 5])
