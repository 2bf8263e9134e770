"""Any input gives a result or a NetmendError, and a small one takes little memory."""

import bz2
import gzip
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import polars as pl
import pytest
import scipy.io
import scipy.sparse
from samples import assert_is_traffic, long_table, long_text, read, traffic

from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.sinks.files import delimited as csv_sink
from netmend.sources.files import delimited
from netmend.sources.files.paths import RawFile

# For a longer run: NETMEND_FUZZ=5000 pytest tests/sources/files/test_bad_input.py
ROUNDS = int(os.environ.get("NETMEND_FUZZ", "40"))
TIMES = [1772409600 + 300 * n for n in range(12)]


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in [long_table().columns, *long_table().rows()]:
        book.active.append(row)
    change(book.active)
    return saved(book.save)


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), long_text())


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(long_text())
        archive.addfile(member, io.BytesIO(long_text().encode()))


def each(pattern):
    return "".join(pattern.format(t=t, x=t % 7, y=t % 11) for t in TIMES)


def real_rrd(folder):
    if not shutil.which("rrdtool"):
        pytest.skip("needs rrdtool on PATH")
    layout = ["-b", str(TIMES[0] - 300), "DS:in:GAUGE:600:U:U", "RRA:AVERAGE:0.5:1:12"]
    subprocess.run(["rrdtool", "create", "real.rrd", *layout], cwd=folder, check=True)
    updates = each("{t}:{x} ").split()
    subprocess.run(["rrdtool", "update", "real.rrd", *updates], cwd=folder, check=True)
    return (folder / "real.rrd").read_bytes()


SEEDS = {
    "long.csv": lambda: "Title\n\n" + long_text()[:900].rpartition("\n")[0] + "\nTotal,,,9\n",
    "wide.csv": lambda: '# time;"a";b\n' + each('{t};"{x},5";{y} Mb/s\n'),
    "influx.csv": lambda: (
        2 * ("#default,r,,,\n,result,table,_time,_value\n" + each(",,0,{t},{x}\n") + "\n")
    ),
    "a.jsonl": lambda: each('{{"time":{t},"tags":{{"host":"a"}},"v":{x},"l":[{{"a":1}}]}}\n'),
    "zabbix.json": lambda: each('{{"clock":{t},"itemid":1,"groups":["a"],"value":{x},"type":3}}\n'),
    "atlas.json": lambda: each('{{"timestamp":{t},"prb_id":1,"dst_addr":"a","avg":{x}}}\n'),
    "graphite.json": lambda: json.dumps(
        [{"target": "a", "datapoints": [[t % 7, t] for t in TIMES]}]
    ),
    "prometheus.json": lambda: json.dumps(
        {"data": {"result": [{"metric": {"a": "b"}, "values": [[t, "1"] for t in TIMES]}]}}
    ),
    "mrtg.log": lambda: (
        f"{TIMES[-1]} 1 2\n" + "".join(reversed(each("{t} {x} {y} 9 9\n").splitlines(True)))
    ),
    "fetch.txt": lambda: "   in   out\n\n" + each("{t}: {x}e+00 {y}e+00\n"),
    "xport.xml": lambda: (
        "<xport><meta><start>1</start><step>300</step><legend><entry>a</entry>"
        f"</legend></meta><data>{each('<row><t>{t}</t><v>{x}</v></row>')}</data></xport>"
    ),
    "dump.xml": lambda: (
        f"<rrd><step>300</step><lastupdate>{TIMES[-1]}</lastupdate><ds><name>a"
        "</name><min>0</min></ds><rra><cf>AVERAGE</cf><pdp_per_row>1</pdp_per_row><database>"
        f"{each('<row><v>{x}</v></row>')}</database></rra></rrd>"
    ),
    "totem.xml": lambda: (
        "<TrafficMatrixFile><info><date>2005-01-01T00:30:00</date><duration>15min"
        '</duration></info><IntraTM><src id="1"><dst id="2">5</dst></src></IntraTM>'
        "</TrafficMatrixFile>"
    ),
    "X01": lambda: ("1 " * 720 + "\n") * 2,
    "a.tns": lambda: "sptensor\n3\n2 2 3\n3\n1 1 1 1.5\n2 2 2 2.5\n1 2 3 1\n",
    "b.tns": lambda: "1 1 1 1.5\n2 2 2 2.5\n1 2 3 1\n",
    "a.npy": lambda: saved(lambda file: np.save(file, traffic(4, ()))),
    "a.npz": lambda: saved(lambda file: np.savez_compressed(file, x=traffic(4, ()))),
    "a.mat": lambda: saved(lambda f: scipy.io.savemat(f, {"x": traffic()}, do_compression=True)),
    "a.parquet": lambda: saved(long_table().write_parquet),
    "a.xlsx": workbook,
    "a.csv.gz": lambda: gzip.compress(long_text().encode(), mtime=0),
    "a.zip": lambda: saved(zipped),
    "a.tar": lambda: saved(tarred),
    "a.rrd": None,
}
PIECES = [
    b"",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b"'",
    b" ",
    b"#",
    b"\0",
    b"\xff",
    b"-1",
    b"0",
    b"1e999",
]
PIECES += [b"nan", b"inf", b"null", b"true", b"[]", b"{}", b'"x"', b"9" * 12, b"9" * 30, b"time"]
PIECES += [b"#line", b"#file", b"*", b"^a$", b"\\ud800", b"2026-03-02", "²".encode(), b"0.5"]


def mutated(data, chance):
    """With a few of its words, bytes or runs replaced, repeated or cut."""
    for _ in range(chance.choice([1, 1, 2, 5])):
        words = [word.span() for word in re.finditer(rb"[\w.]+", data[:1500])] or [(0, 0)]
        at = chance.randrange(len(data) + 1)
        start, end = chance.choice([chance.choice(words), (at, at + 1), (at, at + 30), (at, 10**9)])
        old = data[start:end]
        new = chance.choice([chance.choice(PIECES)] * 4 + [chance.randbytes(len(old)), old * 2])
        everywhere = old and chance.random() < 0.2
        data = data.replace(old, new) if everywhere else data[:start] + new + data[end:]
    return data


@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_gives_a_result_or_a_message(tmp_path, name):
    seed = SEEDS[name]() if SEEDS[name] else real_rrd(tmp_path)
    seed = seed.encode() if isinstance(seed, str) else seed
    (path := tmp_path / name).write_bytes(seed)
    assert len(read(path).keys)
    chance = random.Random(name)
    for _ in range(ROUNDS):
        path.write_bytes(mutated(seed, chance))
        with suppress(NetmendError):
            assert len(read(path).keys)


def diagonal(sheet):
    for at in range(1, 5000):
        sheet.cell(at, at + 5, 1)


def sparse_mat(file):
    scipy.io.savemat(file, {"x": scipy.sparse.coo_matrix(([1.0], ([0], [0])), (400_000, 1000))})


BLOW_UPS = {
    "objects.jsonl": lambda: b'{"a":' * 500 + b"1" + b"}" * 500,
    "lists.jsonl": lambda: b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "keys.jsonl": lambda: b"".join(b'{"k%d":1}\n' % n for n in range(15_000)),
    "keys.json": lambda: json.dumps([{f"k{n}": 1} for n in range(10_000)]).encode(),
    "lines.csv.gz": lambda: gzip.compress(b"\n" * 2**20) * 100,
    "zeros.csv.bz2": lambda: bz2.compress(bytes(2**20)) * 4000,
    "commas.csv": lambda: b"," * 300_000,
    "words.csv": lambda: long_text().encode() + b"x\n" * 200_000,
    "mode.tns": lambda: b"1 1 1 1\n3 3 100000000 2\n",
    "cube.tns": lambda: b"1 1 1 1\n700 700 700 2\n",
    "zeros.npz": lambda: saved(lambda file: np.savez_compressed(file, x=np.zeros((2000, 1000)))),
    "sparse.mat": lambda: saved(sparse_mat),
    "diagonal.xlsx": lambda: workbook(diagonal),
}


@pytest.mark.parametrize("name", BLOW_UPS)
def test_a_small_file_that_stands_for_a_huge_one_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(BLOW_UPS[name]())
    with pytest.raises(NetmendError, match=f"{name}.* limit"):
        read(tmp_path / name)


def test_a_format_in_a_sheets_far_corners_is_no_data(tmp_path):
    def stray(sheet):
        sheet["XFD1"].number_format = sheet["A1048576"].number_format = "0.0"

    (tmp_path / "t.xlsx").write_bytes(workbook(stray))
    assert_is_traffic(read(tmp_path / "t.xlsx"))


@pytest.mark.parametrize("footer", ["", "end of report\n"])
def test_a_header_may_be_longer_than_any_cell(footer):
    names = ["time", *(f"edge-{n}.ams.example.net:Ethernet1/{n}:in_bps" for n in range(4000))]
    text = ",".join(names) + "\n" + each("{t}" + ",{x}" * 4000 + "\n")
    table = delimited.read(RawFile("t.csv", (text + footer).encode()), Reading()).drop("#line")
    assert saved(lambda file: csv_sink.write(table.cast(pl.Int64), file)).decode() == text


FULL_DISK = """
import resource, sys, polars as pl
from netmend import NetmendError
from netmend.sinks.write import write_table
import xlsxwriter
table = pl.DataFrame({"x": pl.int_range(20_000, eager=True).hash() / 7})
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
for target in sys.argv[1:]:
    try:
        write_table(table, target)
    except NetmendError as error:
        print(error, file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path):
    targets = [*(f"t.{x}" for x in ("csv", "csv.gz", "jsonl", "parquet", "xlsx")), "/dev/full", "-"]
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        command = [sys.executable, "-c", FULL_DISK, *targets]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert [line[:12] for line in done.stderr.splitlines()] == ["cannot write"] * len(targets)
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
