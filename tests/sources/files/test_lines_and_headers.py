import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from samples import assert_is_traffic, long_table, long_text, matrix_of, read, traffic

from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.sources.files import delimited
from netmend.sources.files.paths import RawFile
from netmend.sources.files.read import read_table


def table_of(text):
    source = RawFile("t.csv", text.encode())
    return delimited.read(source, Reading()).drop("#line"), source.passed_over


def with_line(line, at):
    lines = long_text().splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


@pytest.mark.parametrize("at", [1, 70, 141])
@pytest.mark.parametrize(
    "line",
    [
        "Cannot retrieve the configuration",
        "ERROR: timed out, 3, tries, left, of, 5",
        "2026-03-02 01:02:03,probe restarted (pid 4711)",
        "[2026-03-02 01:02:03.456] [error] no route to host",
        "2026-03-02 01:02:03 poller stopped",
        "# 2026-03-02 00:25:00,a,b,9",
        "Total,,,123456",
        "Average,a,b,9",
        "UTC,,,Mbit/s",
        "(140 rows)",
        "140 rows selected.",
        "----------,------,-----------,-----",
    ],
)
def test_a_line_that_is_not_data_is_passed_over_and_counted(tmp_path, line, at):
    (tmp_path / "t.csv").write_text(with_line(line, at))
    dataset = read(tmp_path / "t.csv")
    assert_is_traffic(dataset)
    assert dataset.modes[0].name == "origin"
    assert f"1 line that is not data: line {at + 1}," in dataset.notes[-1]


def test_a_footer_in_any_language_is_passed_over(tmp_path):
    (tmp_path / "t.csv").write_text(long_text() + "Gesamt,,,9\n\n,Mittelwert,,4\n")
    dataset = read(tmp_path / "t.csv")
    assert_is_traffic(dataset)
    assert "2 lines" in dataset.notes[-1]


def test_a_large_file_with_a_footer_keeps_every_row_and_line_number():
    rows = "".join(f'{1772409600 + n},"a b",{n}\n' for n in range(70_000))
    source = RawFile("t.csv", f"time,host,n\n{rows}(70000 rows)\n".encode())
    table = delimited.read(source, Reading())
    assert table["n"].cast(int).to_list() == (table["#line"] - 2).to_list() == list(range(70_000))
    assert source.passed_over == [(70_002, "(70000 rows)")]


def test_error_text_in_place_of_a_value_is_a_gap(tmp_path, caplog):
    (tmp_path / "t.csv").write_text(with_line("2026-03-02 00:25:00,a,b,Request timed out", 9))
    assert_is_traffic(read(tmp_path / "t.csv"))
    assert "'Request timed out' (line 10" in caplog.text


def test_error_text_among_json_lines_is_passed_over(tmp_path):
    lines = long_table().write_ndjson().splitlines()
    lines[9:9] = ["[error] Timeout occurred in connect.", "retrying in 5 s"]
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    dataset = read(tmp_path / "t.jsonl")
    assert_is_traffic(dataset)
    assert "2 lines that are not data, such as line 10" in dataset.notes[-1]
    (tmp_path / "t.jsonl").write_text("\n".join([*lines, json.dumps({"a": 1, "value": 2})[4:]]))
    with pytest.raises(NetmendError, match="line 143"):
        read(tmp_path / "t.jsonl")


def test_a_sheet_may_have_a_footer(tmp_path):
    book = openpyxl.Workbook()
    for row in [long_table().columns, *long_table().rows(), [], ["Total", None, None, 9]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    dataset = read(tmp_path / "t.xlsx")
    assert_is_traffic(dataset)
    assert "line 143, 'Total 9'" in dataset.notes[-1]


ROWS = "2026-03-02 00:00,5,6\n2026-03-02 00:05,7,8\n2026-03-02 00:10,,9\n"


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("# when,in,out\n", ["when", "in", "out"]),
        ("#time,in,out\n", ["time", "in", "out"]),
        ("# made by a, b, c\nwhen,in,out\n# units: s, kb, kb\n", ["when", "in", "out"]),
        ("Device,Interface,Site\nr1,eth0,ams\n\nwhen,in,out\n", ["when", "in", "out"]),
        ("Start,2026-03-02 00:00,UTC\nStep,300,s\nDate,in,out\n", ["Date", "in", "out"]),
        (
            '"Title:","r1"\n"Start Date:","2026-03-02 00:00"\n"End Date:","2026-03-03 00:00:00"\n'
            '"Step:","300"\n"Summation:","5","|sum|"\n""\n"Date","in","out"\n',
            ["Date", "in", "out"],
        ),
        ("2026-03-09,Weekly report,draft\ntime,in,out\n", ["time", "in", "out"]),
        ("Rows,1772409600,3\n" * 70 + "time,in,out\n", ["time", "in", "out"]),
        ("time,in,out\nUTC,bit/s,bit/s\n", ["time", "in", "out"]),
        (",0,1\n", ["column 1", "0", "1"]),
        ("time,1772409600,2026-01-01\n", ["time", "1772409600", "2026-01-01"]),
        ("", ["column 1", "column 2", "column 3"]),
        ("Traffic of r1\n", ["column 1", "column 2", "column 3"]),
    ],
)
def test_the_header_is_found_by_shape(above, names):
    table, _ = table_of(above + ROWS)
    assert table.columns == names
    assert table[names[2]].to_list()[-3:] == ["6", "8", "9"]
    assert len(table) == 3 or "Weekly" in above


@pytest.mark.parametrize(
    "text",
    [
        "a,b,1,5.5\na,b,2,6.5\na,b,3,7.5\n",
        "2026-03-02 00:00,,\n2026-03-02 00:05,7,8\n2026-03-02 00:10,8,9\n",
        "".join(f"Mon Mar  2 00:0{n}:00 2026,r1,5\n" for n in range(3)),
        "920804400 r1 5\n920804700 r1 6\n920805000 r1 7\n",
        "2026-03-02;1,5\n2026-03-03;2,5\n2026-03-04;3,5\n",
    ],
)
def test_with_no_header_the_first_row_is_data(text):
    table, passed_over = table_of(text)
    assert (len(table), passed_over, table.columns[0]) == (3, [], "column 1")


def test_a_comment_mark_in_a_header_of_spaces_is_no_column():
    table, _ = table_of("# made by hand, today\n# time in out\n1 5 6\n2 7 8\n3 8 9\n4 1 2\n5 3 4\n")
    assert table.columns == ["time", "in", "out"]


def test_a_later_header_may_order_the_columns_otherwise(tmp_path):
    first, second = long_table()[:70], long_table()[70:].select("value", pl.exclude("value"))
    (tmp_path / "t.csv").write_text(first.write_csv() + second.write_csv())
    assert_is_traffic(read(tmp_path / "t.csv"))


def test_a_restart_mark_of_sadf_is_a_gap(tmp_path):
    header = "# hostname;interval;timestamp;IFACE;rxkB/s\n"
    rows = [f"h;600;2026-03-02 0{n}:00:00 UTC;eth0;{9 - n % 3}.50\n" for n in (0, 1, 2, 4, 5)]
    mark = "h;-1;2026-03-02 03:20:00 UTC;LINUX-RESTART\t(2 CPU)\n"
    (tmp_path / "t.csv").write_text("".join([header, *rows[:3], mark, header, *rows[3:]]))
    values = read(tmp_path / "t.csv", values="rxkB/s").measures["rxkB/s"].values
    np.testing.assert_array_equal(values, [[9.5, 8.5, 7.5, np.nan, 8.5, 7.5]])


@pytest.mark.parametrize("line", ["no route to host", "2026-03-02 00:15,restarted"])
def test_a_piece_of_a_stream_may_hold_no_row(line):
    table, passed_over = table_of(f"time,in,out\n{line}\n")
    assert (table.columns, len(table), len(passed_over)) == (["time", "in", "out"], 0, 1)


@pytest.mark.parametrize("rows", ["a,b,c\nb,c,d\n", "a,b,\nb,c,\nc,d,0.5\n", "1,2,3\n2,3,4\n"])
def test_a_table_with_no_times_keeps_its_header_and_rows(tmp_path, rows):
    (tmp_path / "t.csv").write_text("from,to,weight\n" + rows)
    table = read_table(tmp_path / "t.csv", Reading()).select("from", "to", "weight")
    assert table.write_csv(include_header=False) == rows


@pytest.mark.parametrize(
    "text",
    [
        "port,slot,value\n1,1,5\n1,2,6\n2,1,7\n2,2,8\nlo,1,9\n",
        "host,changed,time,value\n"
        + "a,2026-01-01,1772409600,5\n" * 4
        + "minsk,never,1772409600,6\n",
        "tag,time,value\n" + "a,2026-03-02,5\n" * 4 + "#ops,2026-03-02,6\n",
        "host,time,value\n" + "a,2026-03-02,5\n" * 4 + "Total,2026-03-02,6\n",
    ],
)
def test_a_last_row_with_a_time_and_a_value_is_no_footer(text):
    table, passed_over = table_of(text)
    assert (len(table), passed_over) == (5, [])


def per_file(folder, late=(0, 0, 0)):
    for pair, row in enumerate(traffic()):
        times = 1772409600 + 300 * np.arange(len(row)) + late[pair]
        (folder / f"r{pair}").mkdir()
        pl.DataFrame({"time": times, "bps": row}).write_csv(folder / f"r{pair}/eth0.csv")


@pytest.mark.parametrize("late", [(0, 0, 0), (0, 7, 21)])
def test_files_that_run_side_by_side_are_keyed_by_path(tmp_path, late):
    per_file(tmp_path, late)
    dataset = read(tmp_path)
    assert list(dataset.modes[0].labels) == ["r0/eth0.csv", "r1/eth0.csv", "r2/eth0.csv"]
    np.testing.assert_array_equal(matrix_of(dataset), traffic())


def test_the_path_key_can_be_asked_for_or_turned_off(tmp_path):
    per_file(tmp_path, (0, 7, 21))
    assert len(read(tmp_path, path_key=False).keys) == 1
    assert list(read(tmp_path / "r1", path_key=True).modes[0].labels) == ["eth0.csv"]


@pytest.mark.parametrize(
    "parts",
    [
        lambda t: [t[:90], t[50:]],
        lambda t: [t.gather_every(2), t.gather_every(2, 1)],
        lambda t: t.sample(fraction=1, shuffle=True, seed=1).iter_slices(20),
        lambda t: t.partition_by("origin"),
    ],
)
def test_parts_of_one_table_get_no_path_key(tmp_path, parts):
    for number, part in enumerate(parts(long_table())):
        part.write_csv(tmp_path / f"{number}.csv")
    assert_is_traffic(read(tmp_path))
