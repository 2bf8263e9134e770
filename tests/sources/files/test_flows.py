import json
import os
import shutil
import struct
import subprocess
from ipaddress import ip_address

import numpy as np
import pytest
from samples import by_labels, read

from netmend import NetmendError

EPOCH = 1_772_409_600
nan = np.nan
# Seconds from the start, source, destination and bytes. Nothing is seen in the third slot.
PACKETS = [
    (10, "10.0.1.5", "10.0.2.5", 100),
    (40, "10.0.1.6", "10.0.2.9", 200),
    (70, "10.0.2.5", "10.0.1.5", 300),
    (320, "10.0.1.5", "10.0.2.5", 400),
    (930, "10.0.2.5", "10.0.1.5", 500),
]
MATRIX = {
    ("10.0.1.0/24", "10.0.2.0/24"): [300, 400, nan, 0],
    ("10.0.2.0/24", "10.0.1.0/24"): [300, 0, nan, 500],
}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def goflow(second, source, target, size, router="192.0.2.1"):
    return {
        "time_flow_start_ns": (EPOCH + second) * 10**9 + 1,
        "sampler_address": router,
        "next_hop": "192.0.2.9",
        "src_addr": source,
        "dst_addr": target,
        "src_as": 0,
        "dst_as": 0,
        "bytes": size // 100,
        "packets": 1,
        "sampling_rate": 100,
    }


def test_goflow2_is_scaled_by_its_sampling_rate(tmp_path):
    path = write_lines(tmp_path / "flows.json", [goflow(*packet) for packet in PACKETS])
    np.testing.assert_equal(by_labels(read(path)), MATRIX)
    np.testing.assert_equal(
        by_labels(read(path, flows_by="router")), {("192.0.2.1", "192.0.2.9"): [600, 400, nan, 500]}
    )
    np.testing.assert_equal(
        by_labels(read(path, flows_by="/8", step="10m", values="packets")),
        {("10.0.0.0/8",) * 2: [400, 100]},
    )


def test_absent_is_zero_only_while_the_pairs_own_exporter_reports(tmp_path):
    other = [goflow(s, "2001:db8::1", "2001:db8:1::1", 700, "192.0.2.2") for s in (0, 600)]
    path = write_lines(tmp_path / "flows.json", [goflow(*packet) for packet in PACKETS] + other)
    pair = ("2001:db8::/48", "2001:db8:1::/48")
    np.testing.assert_equal(by_labels(read(path)), MATRIX | {pair: [700, nan, 700, nan]})
    assert by_labels(read(path, absent="zero"))[pair].tolist() == [700, 0, 700, 0]
    assert np.isnan(by_labels(read(path, absent="missing"))[next(iter(MATRIX))][3])


def test_pmacct_markers_are_passed_over_and_as_numbers_are_preferred(tmp_path):
    records = [{"event_type": "purge_init", "writer_pid": 1}]
    for minute in (0, 1, 3):
        stamp = f"2026-03-02 00:0{minute}:00"
        records += [
            {
                "event_type": "purge",
                "as_src": 64500,
                "as_dst": 64501,
                "stamp_inserted": stamp,
                "packets": 1,
                "bytes": 50,
            }
        ] * 2
    dataset = read(write_lines(tmp_path / "pmacct.json", records))
    np.testing.assert_equal(by_labels(dataset), {("64500", "64501"): [100, 100, nan, 100]})


def test_the_newer_nfdump_layout(tmp_path):
    text = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    (path := tmp_path / "flows.csv").write_text(text + "No matching flows\n")
    with pytest.raises(NetmendError, match="no flow records"):
        read(path)
    for second, source, target, size in PACKETS:
        text += f"2026-03-02 00:{second // 60:02}:{second % 60:02}.250,"
        text += f"0.5,17,{source},9,{target},53,1,{size},1\n"
    path.write_text(text)
    np.testing.assert_equal(by_labels(read(path)), MATRIX)
    path.write_text(text + "0000-00-00 00:00:00.000,0,17,10.0.1.5,9,10.0.2.5,53,1,60,1\n")
    with pytest.raises(NetmendError, match=r"line 7 .*unset"):
        read(path)


@pytest.fixture
def capture(tmp_path):
    """PACKETS as UDP in a pcap file, which the real collectors read with no network."""
    data = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for second, source, target, size in PACKETS:
        addresses = ip_address(source).packed + ip_address(target).packed
        packet = struct.pack(">BBHHHBBH", 0x45, 0, size, 0, 0, 64, 17, 0) + addresses
        packet += struct.pack(">HHHH", 5000 + second, 9000, size - 20, 0) + bytes(size - 28)
        frame = bytes(range(2, 14)) + b"\x08\x00" + packet
        data += struct.pack("<IIII", EPOCH + second, 0, len(frame), len(frame)) + frame
    (tmp_path / "udp.pcap").write_bytes(data)
    return tmp_path / "udp.pcap"


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | {"TZ": "UTC"}
    return subprocess.check_output([program, *arguments], env=environment, timeout=60)


def test_the_real_nfdump(tmp_path, capture):
    (store := tmp_path / "store").mkdir()
    run("nfpcapd", "-r", capture, "-w", store)
    (tmp_path / "flows.csv").write_bytes(run("nfdump", "-R", store, "-o", "csv"))
    np.testing.assert_equal(by_labels(read(tmp_path / "flows.csv")), MATRIX)


def test_the_real_pmacct(tmp_path, capture):
    settings = {
        "pcap_savefile": capture,
        "plugins": "print",
        "aggregate": "src_host, dst_host",
        "print_output": "json",
        "print_output_file": tmp_path / "flows.json",
        "print_output_file_append": "true",
        "print_history": "5m",
        "print_history_roundoff": "m",
        "print_markers": "true",
    }
    (tmp_path / "pmacctd.conf").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
    run("pmacctd", "-f", tmp_path / "pmacctd.conf")
    np.testing.assert_equal(by_labels(read(tmp_path / "flows.json")), MATRIX)
