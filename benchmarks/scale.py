"""Past memory and past one machine. Needs the extra `dask`; `blocks` needs NETMEND_DATA.

match    a cluster's fit against one machine's, and against a fit that loses a worker
traffic  bytes sent in a sweep, as the share of cells seen grows
workers  two one-thread workers against one, on 50 million cells
blocks   the error of a fill in blocks against one piece, overall and at the blocks' edges
mesh     decompose 1,000 x 1,000 x 2,000 with 10% seen from Parquet, and a tenth of it
fill     fill 300 x 300 x 5,000 with 10% seen from Parquet, within 4 GB
costs    the memory that a fill takes for each cell, from which blocks are sized

`mesh` and `fill` take several minutes each, and about 15 GB of room in the temporary folder.
"""

import os
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import netmend
from benchmarks import cases
from benchmarks.harness import parser_for
from benchmarks.meters import at_each
from benchmarks.scale_tools import (
    SETTINGS,
    clocks,
    in_own_process,
    local_cluster,
    mesh_array,
    mesh_slots,
    sweep_traffic,
    timed_fit,
    write_mesh,
)
from netmend.run.blocks.budget import LIBRARY_BYTES
from netmend.run.blocks.sizes import COPIES, MEASURED_BYTES, PROFILE_BYTES, SERIES_BYTES, busiest

SEEN = 0.1
BLOCK_CASES = [
    f"{n}/{p}" for n in ("geant", "nyc_taxi") for p in ("sample10", "sample30", "outage")
]
EDGE = 8  # slots on each side of a cut
SEEDS = 4


def scaled(nodes, slots, size):
    """A shape with `size` times the cells."""
    return max(round(nodes * size ** (1 / 3)), 4), max(round(slots * size ** (1 / 3)), 40)


def match(args, folder):
    nodes, slots = scaled(100, 2000, args.size)
    array, settings = mesh_array(nodes, slots, SEEN), SETTINGS | {"max_sweeps": 20}
    here = netmend.decompose(array.compute(), **settings).model.to_array()
    with local_cluster(2) as client:
        there = netmend.decompose(array, client=client, **settings)
        victim = min(client.run(os.getpid).values())
        with at_each("fitting", lambda done: done == 5 and os.kill(victim, signal.SIGKILL)):
            hurt = netmend.decompose(array, client=client, **settings)
    print(f"{nodes} x {nodes} x {slots:,}, largest difference from one machine over largest value")
    for name, fit in (("two workers", there), ("one killed at sweep 5 of 20", hurt)):
        print(f"  {name}: {np.abs(fit.model.to_array() - here).max() / here.max():.1e}")


def traffic(args, folder):
    nodes, slots = scaled(200, 1000, args.size)
    print(f"{nodes} x {nodes} x {slots:,} at rank 16, two workers")
    with local_cluster(2) as client:
        for seen in (0.02, 0.1, 0.5, 1):
            sent = sweep_traffic(client, mesh_array(nodes, slots, seen), sweeps=3)
            print(f"  {seen * nodes**2 * slots:>12,.0f} cells: {sent / 1e6:.2f} MB a sweep")


def workers(args, folder):
    nodes, slots = scaled(200, 2500, args.size)
    array, times = mesh_array(nodes, slots, 0.5), []
    print(f"{nodes} x {nodes} x {slots:,}, {array.size / 2:,.0f} cells, rank 16, 20 sweeps")
    for count in (1, 2):
        with local_cluster(count) as client:
            timed_fit(mesh_array(120, 40, 0.5), 1, client=client)  # loads the kernels
            (sweep, *_), (whole, *_) = timed_fit(array, 19, client=client)
        times.append(np.array([sweep, whole]))
        print(f"  {count} worker(s): {sweep:.2f} s a sweep, {whole:.1f} s in all")
    print("  speed-up: {:.2f} a sweep, {:.2f} in all".format(*times[0] / times[1]))


def blocks(args, folder):
    print("error in blocks over error in one piece: L2, L1, and L1 next to the cuts")
    for name in ["simulated"] if args.quick else args.cases:
        case = cases.simulated("sample50", seed=0, slots=1000) if args.quick else cases.make(name)
        # Two seeds' errors on long outages differ by as much as is allowed here, so take the mean.
        seeds = range(1 if args.quick else SEEDS)
        wholes = [netmend.fill(case.observed, period=case.period, seed=s).values for s in seeds]
        for share in args.shares:
            stem = f"{name.replace('/', '-')}-{round(100 * share)}"
            runs = [_filled_in_blocks(case, folder / f"{stem}-{s}", share, s) for s in seeds]
            fills, (cuts, *_) = zip(*runs, strict=True)
            ours, theirs = (
                np.array([_errors(case, x, cuts) for x in xs]) for xs in (fills, wholes)
            )
            figures = "  ".join(f"{ratio:.3f}" for ratio in ours.mean(axis=0) / theirs.mean(axis=0))
            each = " ".join(f"{ratio:.3f}" for ratio in ours[:, 0] / theirs[:, 0])
            title = f"{name:<18} room {share:4.0%}, {len(cuts) + 1} blocks"
            print(f"  {title}: {figures}  (L2 by seed: {each})", flush=True)


def _errors(case, values, cuts):
    score, near = case.score(values), (cuts[:, None] + np.arange(-EDGE, EDGE)).ravel()
    return score["ter"], score["nmae"], np.nansum(np.abs(values - case.truth)[..., near])


def _filled_in_blocks(case, out, share, seed):
    """With room for about this share of the slots. Also gives the slots at which it was cut."""
    observed = case.observed
    *sides, slots = observed.shape
    series, measured = observed.size // slots, np.isfinite(observed).reshape(-1, slots).sum(axis=0)
    slot = series * observed.itemsize * COPIES + busiest(measured) * MEASURED_BYTES
    room = share * slots * slot + series * (SERIES_BYTES + case.period * PROFILE_BYTES)
    with at_each("blocks", int) as done:
        memory = room + min(room, LIBRARY_BYTES)
        netmend.fill(observed, period=case.period, out=out, memory=memory, seed=seed)
    values = pl.read_parquet(out, columns="value")["value"].to_numpy().reshape(slots, *sides)
    return np.moveaxis(values, 0, -1), np.arange(1, len(done)) * slots // len(done)


def mesh(args, folder):
    nodes, slots = scaled(1000, 2000, args.size)
    shapes = [(nodes, slots), (nodes, slots // 10), scaled(nodes, slots, 0.1)]
    print("rank 16 from Parquet with --memory 6GB; a tenth in time, then in every mode")
    rates = []
    for number, (nodes, slots) in enumerate(shapes):
        rows = write_mesh(source := folder / str(number), nodes, slots, SEEN)
        (sweep, whole), peak = in_own_process(timed_fit, source, 3, memory="6GB")
        rates.append(rows / sweep[:2])
        reading = whole - 3.5 * sweep  # the first sweep steps the time factor alone
        print(
            f"  {nodes:,} x {nodes:,} x {slots:,}, {rows:,} cells: peak {peak / 1e9:.2f} GB; a "
            f"sweep {sweep[0]:.2f} s ({sweep[1] / rows * 1e9:.0f} ns of CPU a cell); reading "
            f"{reading[0]:.0f} s ({reading[1] / rows * 1e9:.0f} ns, of which "
            f"{reading[2] / rows * 1e9:.0f} in the system)",
            flush=True,
        )
    for name, rate in zip(("time", "every mode"), rates[1:], strict=True):
        wall, cpu = rates[0] / rate
        print(f"  cells a second against a tenth in {name}: {wall:.0%} (by CPU time: {cpu:.0%})")


def fill(args, folder):
    nodes, slots = scaled(300, 5000, args.size)
    rows = write_mesh(folder / "in", nodes, slots, SEEN)
    ((wall, cpu, _), summary), peak = in_own_process(
        _timed_fill, folder / "in", folder / "out.parquet"
    )
    cells = nodes**2 * slots
    print(f"{nodes} x {nodes} x {slots:,}, {rows:,} rows in, {cells:,} out, default budget")
    print(f"  peak {peak / 1e9:.2f} GB, {wall:.0f} s ({cpu / cells * 1e9:.0f} ns of CPU a cell)")
    print(summary)


def _timed_fill(source, out):
    start = clocks()
    summary = netmend.fill(source, out=out).summary
    return np.subtract(clocks(), start), summary


def costs(args, folder):
    nodes, slots = scaled(150, 900, args.size)
    shapes = [(nodes, slots, 0.15), (nodes, slots, 0.3), (3 * nodes, slots // 9, 0.15)]
    shapes.append((nodes, 3 * slots, 0.05))
    terms = [[1, n * n, n * n * t, n * n * t * seen] for n, t, seen in shapes]
    peaks = np.array([in_own_process(_fill_mesh, *shape)[1] for shape in shapes])
    print("bytes on float32: fixed, for a series, for a cell, and more for a measured cell")
    figures = ", ".join(f"{size:,.0f}" for size in np.linalg.solve(terms, peaks))
    print(f"  {figures} (peaks in MB: {np.round(peaks / 1e6)})")


def _fill_mesh(nodes, slots, seen):
    netmend.fill(
        np.ascontiguousarray(mesh_slots(nodes, 0, slots, seen)), period=min(24, slots // 3)
    )


PARTS = {part.__name__: part for part in (match, traffic, workers, blocks, mesh, fill, costs)}


def main(argv=None):
    parser = parser_for(__doc__, PARTS)
    add = parser.add_argument
    add("--size", type=float, default=1, help="scale the simulated meshes' cells by this (1)")
    add("--shares", type=float, nargs="+", default=[1 / 2, 1 / 8], help="of the slots in a block")
    add("--cases", nargs="+", default=BLOCK_CASES, help="for `blocks`")
    args = parser.parse_args(argv)
    args.size = 1e-4 if args.quick else args.size
    for name in args.parts:
        print(f"== {name}", flush=True)
        with TemporaryDirectory(prefix="netmend-scale-") as folder:
            PARTS[name](args, Path(folder))


if __name__ == "__main__":
    main()
