"""Time `netmend serve` and a fetch against a real Prometheus, on simulated counters.

Needs prometheus and promtool on PATH; `.ci/prometheus FOLDER` unpacks them.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import netmend
from benchmarks.harness import parser_for, simulated_traffic
from benchmarks.meters import resident_bytes
from benchmarks.prometheus_server import Server, get, sample_lines
from netmend.api.serve.service import Options, Service
from netmend.parsing.options import Reading

STEP = 900  # Seconds, so that a few hundred slots span several days.


def counters(nodes: int, slots: int):
    """A mesh of counters up to the present, with a tenth of their scrapes lost."""
    rng = np.random.default_rng(0)
    totals = np.rint(simulated_traffic(nodes, slots, 96).astype(float).cumsum(axis=-1) * STEP)
    totals[rng.random(totals.shape) < 0.1] = np.nan
    times = int(time.time()) - STEP * np.arange(slots)[::-1]
    for i, j in np.ndindex(nodes, nodes):
        labels = {"job": "mesh", "origin": f"node{i}", "destination": f"node{j}"}
        yield sample_lines("sent_bytes_total", labels, times - 5 * i, totals[i, j])


def timed(action) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def live(server: Server, slots: int) -> None:
    """One poll for each slot, as when live: fetch, learn, and publish."""
    checkpoint = server.folder / "state.npz"
    options = Options(history=f"{STEP * (slots - 4)}s", checkpoint=str(checkpoint))
    service = Service(netmend.Prometheus(server.url, "sent_bytes_total"), options)

    def step() -> None:
        service.poll(service.done + service.step)

    print(f"the first step, which loads the kernels: {timed(step):.2f} s")
    for quarter in np.array_split(np.arange(slots - 5), 4):
        seconds = [timed(step) for _ in quarter]
        print(
            f"{service.exporter.page.series:,} series, to slot {service.exporter.page.slots}: "
            f"median step {np.median(seconds):.3f} s, slowest {max(seconds):.3f} s, "
            f"{resident_bytes() / 2**20:.0f} MB"
        )
    with service.exporter.listening("0") as url:
        seconds = [timed(lambda: get(url)) for _ in range(3)]
        print(f"a scrape of {get(url).count(chr(10)):,} lines: {np.median(seconds):.2f} s")
    print(f"a checkpoint: {timed(service.save):.2f} s, {checkpoint.stat().st_size / 2**20:.0f} MB")


def warm(server: Server, slots: int) -> None:
    """Learning from history, many slots to a poll."""
    source = netmend.Prometheus(server.url, "sent_bytes_total")
    began = time.perf_counter()
    service = Service(source, Options(history=f"{STEP * (slots - 4)}s"))
    until = service.done + (slots - 4) * service.step
    while service.done < until:
        service.poll(until)
    print(f"warming up on {slots - 4} slots: {time.perf_counter() - began:.1f} s")


def fetch(server: Server, slots: int) -> None:
    """From the first request to series × slots, ready to fill."""
    source = netmend.Prometheus(server.url, "sent_bytes_total", f"{STEP * slots}s")
    began = time.perf_counter()
    (measure,) = source.read_dataset(Reading()).measures.values()
    print(f"fetching {measure.values.size:,} cells: {time.perf_counter() - began:.1f} s")


PARTS = {"live": live, "warm": warm, "fetch": fetch}


def main(argv=None) -> None:
    args = parser_for(__doc__, PARTS).parse_args(argv)
    nodes, slots = (4, 40) if args.quick else (100, 200)
    with TemporaryDirectory() as folder:
        server = Server(Path(folder))
        server.load(counters(nodes, slots))
        with server:
            for part in args.parts:
                PARTS[part](server, slots)


if __name__ == "__main__":
    main()
