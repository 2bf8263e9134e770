"""What the scale benchmark needs: a simulated mesh, a cluster on loopback, and its meters."""

import logging
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np

import netmend
from benchmarks.meters import at_each, peak_bytes

SETTINGS = {"rank": 16, "ridge": 1.0, "smooth": 1.0, "tol": 0}
PERIOD = 288
_written = [0]


def mesh_slots(nodes, start, stop, seen):
    """Latencies from distances, a daily load on each node, and noise; NaN where not seen."""
    places = np.random.default_rng(0x3E5).random((nodes, 4), np.float32)
    distance = 5 + 80 * np.linalg.norm(places[:, None, :2] - places[:, :2], axis=-1)
    chunk = np.full((stop - start, nodes * nodes), np.nan, np.float32)
    for slot, values in enumerate(chunk, start):
        rng = np.random.default_rng([0x3E5, slot])
        load = 8 * places[:, 2] * (1 + np.sin(2 * np.pi * (slot / PERIOD + places[:, 3])))
        kept = np.flatnonzero(rng.random(len(values), np.float32) < seen)
        clean = distance.ravel()[kept] + load[kept // nodes] + load[kept % nodes]
        values[kept] = clean * (1 + 0.03 * rng.standard_normal(len(kept), np.float32))
    return chunk.T.reshape(nodes, nodes, -1)


def mesh_array(nodes, slots, seen):
    import dask
    import dask.array as da

    width = max(8_000_000 // nodes**2, 1)
    spans = [(start, min(start + width, slots)) for start in range(0, slots, width)]
    chunks = [
        da.from_delayed(dask.delayed(mesh_slots)(nodes, a, b, seen), (nodes, nodes, b - a), "f4")
        for a, b in spans
    ]
    return da.concatenate(chunks, axis=-1)


def write_mesh(folder, nodes, slots, seen):
    """A long Parquet data set with 5-minute slots and named nodes. Returns its rows."""
    import polars as pl  # not above: workers import this module, and Polars then sizes its pool

    folder.mkdir()
    names, rows = pl.Series([f"node{n}" for n in range(nodes)]), 0
    width = max(20_000_000 // nodes**2, 1)
    for start in range(0, slots, width):
        chunk = np.moveaxis(mesh_slots(nodes, start, min(start + width, slots), seen), -1, 0)
        times, origins, destinations = where = np.nonzero(chunk == chunk)
        columns = {
            "time": np.datetime64("2026-01-05", "us") + (start + times) * np.timedelta64(5, "m"),
            "origin": names.gather(origins),
            "destination": names.gather(destinations),
            "rtt": chunk[where],
        }
        pl.DataFrame(columns).write_parquet(folder / f"{start:07d}.parquet", compression="lz4")
        rows += len(times)
    return rows


@contextmanager
def local_cluster(workers):
    """One-thread workers, each a process of its own."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def clocks(_=None):
    """Wall and CPU seconds, and those of the latter that the system took."""
    return time.perf_counter(), time.process_time(), os.times().system


def timed_fit(data, sweeps, **options):
    """The `clocks`: of one sweep, and of the whole call."""
    start = clocks()
    with at_each("fitting", clocks) as times:
        netmend.decompose(data, max_sweeps=sweeps + 1, **SETTINGS, **options)
    return np.median(np.diff(times, axis=0), axis=0), np.subtract(clocks(), start)


def sweep_traffic(client, data, sweeps):
    """Bytes that the client, the scheduler and the workers together send in one sweep."""

    def sent(_):
        return _bytes_written() + sum(client.run(_bytes_written).values())

    sent(0)
    with at_each("fitting", sent) as totals:
        netmend.decompose(data, max_sweeps=sweeps + 1, client=client, **SETTINGS)
    return float(np.median(np.diff(totals)))


def _bytes_written():
    """By this process to Dask's connections, since the first call."""
    from distributed.comm.tcp import TCP

    if (write := TCP.write).__name__ != "counted":

        async def counted(*arguments, **options):
            size = await write(*arguments, **options)
            _written[0] += size
            return size

        TCP.write = counted
    return _written[0]


def in_own_process(function, *arguments, **options):
    """The result, and the peak resident bytes of the process that made it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments, options).result()


def _with_peak(function, arguments, options):
    return function(*arguments, **options), peak_bytes()
