import json
import os
import shutil
import struct
import subprocess
from ipaddress import ip_address

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import by_labels, matrix_of, read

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
    path.write_text(text.replace("firstSeen", "First Seen").upper())
    np.testing.assert_equal(by_labels(read(path)), MATRIX)
    path.write_text(text + "0000-00-00 00:00:00.000,0,17,10.0.1.5,9,10.0.2.5,53,1,60,1\n")
    with pytest.raises(NetmendError, match=r"line 7 .*unset"):
        read(path)


def nfdump(path, flows, router=False):
    """`flows` are each a start and a length in seconds, the origin's number, and bytes."""
    second, length, origin, size = zip(*flows, strict=True)
    table = pl.DataFrame(
        {
            "firstSeen": pl.Series([EPOCH + s for s in second]).cast(int) * 1000,
            "duration": length,
            "srcAddr": [f"10.{n // 10}.{n % 10}.1" for n in origin],
            "dstAddr": "10.99.0.1",
            "bytes": size,
        }
        | ({"routerIP": [f"192.0.2.{n // 10}" for n in origin]} if router else {})
    )
    table.cast({"firstSeen": pl.Datetime("ms")}).write_csv(path / "flows.csv")
    return path / "flows.csv"


def test_a_flow_is_spread_over_the_time_that_it_lasts(tmp_path):
    path = nfdump(tmp_path, [(150, 750, 0, 7500), (900, 0, 0, 7)])
    assert matrix_of(read(path)).tolist() == [[1500, 3000, 3000, 7]]
    record = goflow(150, "10.0.0.1", "10.0.1.1", 7500) | {"time_flow_end_ns": (EPOCH + 900) * 10**9}
    path = write_lines(tmp_path / "flows.json", [record])
    assert matrix_of(read(path)).tolist() == [[1500, 3000, 3000]]
    record = {"as_src": 1, "bytes": 7500, "stamp_inserted": "2026-03-02 00:00:00"}
    record |= {"timestamp_start": "2026-03-02 00:02:30.0", "timestamp_end": "2026-03-02 00:15:00.0"}
    assert matrix_of(read(write_lines(path, [record]))).tolist() == [[1500, 3000, 3000]]


FLOW = st.tuples(st.integers(0, 9000), st.integers(0, 4000), st.integers(0, 1), st.integers(1, 999))


@given(st.lists(FLOW, min_size=1, max_size=9), st.sampled_from(["1min", "7min", "1h", "1d"]))
def test_the_total_is_kept(tmp_path_factory, flows, step):
    dataset = read(nfdump(tmp_path_factory.mktemp("flows"), flows), step=step)
    assert np.nansum(matrix_of(dataset)) == pytest.approx(sum(flow[3] for flow in flows))


def test_a_flow_across_the_wrap_of_its_exporters_clock_is_named(tmp_path):
    with pytest.raises(NetmendError, match=r"line 3 .*4,294,967 s"):
        read(nfdump(tmp_path, [(0, 1, 0, 5), (300, 4_294_967, 0, 5)]))


def test_a_long_flow_does_not_vouch_for_a_busy_exporter(tmp_path):
    flows = [(s, 1, 0, 10) for s in range(0, 3000, 5) if not 1000 <= s < 1800]
    values = matrix_of(read(nfdump(tmp_path, [*flows, (0, 3000, 0, 1000)], router=True)))
    np.testing.assert_equal(values[0], [700] * 3 + [nan] * 3 + [700] * 4)


@pytest.mark.parametrize("router", [False, True])
def test_nothing_is_zero_or_filled_where_only_a_long_flow_reaches(tmp_path, router):
    flows = [(s, 1, n, 10) for s in range(900, 9900, 20) for n in (0, 10)]
    dataset = read(nfdump(tmp_path, [*flows, (0, 1000, 0, 1000), (9890, 20, 0, 2)], router))
    assert np.argwhere(dataset.measures["bytes"].inactive).tolist() == [
        [1, t] for t in (0, 1, 2, 33)
    ]
    assert np.isnan(matrix_of(dataset)).sum() == 4 and not dataset.warnings


def test_with_no_exporter_named_a_steady_pair_that_drops_out_is_not_measured(tmp_path):
    slots = np.arange(96)
    active = {
        0: slots >= 0,
        1: (slots < 40) | (slots >= 45),
        2: slots % 24 >= 6,
        3: np.random.default_rng(0).random(96) < 0.7,
        4: slots < 70,
        5: (slots > 30) & (slots < 50),
    }
    flows = [(3600 * t, 9, n, 50) for n, own in active.items() for t in slots[own].tolist()]
    expected = 50.0 * np.array(list(active.values()))
    named = read(nfdump(tmp_path, flows, router=True), step="1h")
    np.testing.assert_equal(matrix_of(named), expected)
    dataset = read(nfdump(tmp_path, flows), step="1h")
    expected[1, 40:45] = expected[4, 70:] = nan
    np.testing.assert_equal(matrix_of(dataset), expected)
    assert np.argwhere(dataset.measures["bytes"].inactive).tolist() == [[4, t] for t in slots[70:]]
    assert "31 cells" in dataset.warnings[0] and "routerIP" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("collector", "rates", "expected"),
    [
        ("goflow2", [0, 0, 50, 0, 50], [50] * 5),
        ("goflow2", [0, 50, 0, 20, 0], [50, 50, nan, 20, 20]),
        ("goflow2", [0] * 5, [1] * 5),
        ("pmacct", [0, 50, 50, 50, 50], [50] * 5),
        ("pmacct", [0, 1, 1, 1, 1], [nan, 1, 1, 1, 1]),
    ],
)
def test_an_unstated_sampling_rate_is_the_exporters_own_or_a_gap(
    tmp_path, collector, rates, expected
):
    def record(slot, rate, system):
        own = {"bytes": 1, "sampling_rate": rate}
        if collector == "goflow2":
            return goflow(300 * slot, "", "", 0, f"192.0.2.{system}") | own | {"src_as": system}
        stamp = f"2026-03-02 00:{5 * slot:02}:00"
        return own | {"stamp_inserted": stamp, "as_src": system, "peer_ip_src": f"192.0.2.{system}"}

    records = [record(t, rate, 1) for t, rate in enumerate(rates)]
    records += [record(t, 1000, 2) for t in range(5)]
    dataset = read(write_lines(tmp_path / "flows.json", records))
    np.testing.assert_equal(matrix_of(dataset), [expected, [1000] * 5])
    assert bool(dataset.warnings) == (not any(rates))


def test_pmaccts_own_prefixes_are_kept_unless_a_length_is_asked_for(tmp_path):
    record = {"stamp_inserted": "2026-03-02 00:00:00", "bytes": 1}
    prefixes = [("10.1.2.128", 25), ("10.1.2.0", 25), ("10.0.0.0", 8), ("2001:db8::", 32)]
    records = [record | {"net_dst": net, "mask_dst": mask} for net, mask in prefixes]
    path = write_lines(tmp_path / "flows.json", records)
    assert set(by_labels(read(path))) == {(f"{net}/{mask}",) for net, mask in prefixes}
    coarse = {("10.1.0.0/16",): [2], ("10.0.0.0/8",): [1], ("2001:db8::/32",): [1]}
    np.testing.assert_equal(by_labels(read(path, flows_by="/16")), coarse)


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


@pytest.mark.parametrize("form", ["csv", "json"])
def test_the_real_nfdump(tmp_path, capture, form):
    (store := tmp_path / "store").mkdir()
    run("nfpcapd", "-r", capture, "-w", store)
    (path := tmp_path / f"flows.{form}").write_bytes(run("nfdump", "-R", store, "-o", form))
    np.testing.assert_equal(by_labels(read(path)), MATRIX)


@pytest.mark.parametrize("keys", ["src_host, dst_host", "src_net, dst_net, src_mask, dst_mask"])
def test_the_real_pmacct(tmp_path, capture, keys):
    (tmp_path / "networks").write_text("10.0.1.0/24\n10.0.2.0/24\n")
    settings = {
        "pcap_savefile": capture,
        "plugins": "print",
        "aggregate": keys,
        "networks_file": tmp_path / "networks",
        "pmacctd_net": "file",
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
