"""Every feature through every interface, in CPU time: python -m benchmarks.interfaces

Prints the tables of docs/speed.md. The numerical work is the same whatever the interface, so it
is timed once, on the array. Each interface's own cost is then timed with that work cut to nothing.
"""

import gc
import os
import subprocess
import sys
import time
from contextlib import chdir
from functools import cache, partial
from math import prod
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import netmend
from benchmarks.harness import parser_for
from benchmarks.interface_forms import FORMATS, FRAMES, PERIOD, Forms, instant_sheets, simulated
from netmend.cli.main import main as command
from netmend.models.result import Estimate, Method
from netmend.status import Status

EXAMPLE = Path(__file__).parents[1] / "examples/backbone.csv"
# Each input's shape, and the share of its cells that is seen.
SIZES = {"tiny": ((5, 5, 192), 0.7), "large": ((23, 23, 2016), 0.3)}
SHAPES = {
    "2-way": ((500, 672), 0.3),
    "4-way": ((10, 10, 5, 672), 0.3),
    "many series": ((150, 150, 18), 0.3),
    "many slots": ((4, 4, 25_000), 0.3),
    "1% seen": ((23, 23, 672), 0.01),
    "99% seen": ((23, 23, 672), 0.99),
}
# These take minutes, and run only when named.
HUGE = {"most series": ((490, 490, 18), 0.3), "most slots": ((4, 4, 1_000_000), 0.3)}
INPUTS = SIZES | SHAPES | HUGE
QUICK = ((3, 3, 30), 0.7)
FEATURES = ("fill", "quantile", "evaluate", "decompose")
MODEL = {"rank": 10, "ridge": 0.01, "smooth": 0.1, "tol": 0}
SWEEPS = 50
INTERFACES = (*FRAMES, *FORMATS, "Excel", "command")
SLOT_FORMS = ("array", "dict", "pandas", "Polars", "xarray")
# Past these, only the first slots are timed, and the time is scaled up to all of them.
MOST_CELLS, MOST_SHEET_CELLS, MOST_STREAM_SLOTS, FEWEST_SLOTS = 1_100_000, 1_000_000, 500, 3
MOST_COLUMNS = 1000


def cpu(task, *arguments, **options):
    """CPU seconds over all threads; the least of three runs, if they are short."""
    runs = []
    while len(runs) < 3 and sum(runs) < 0.15:
        start = time.process_time()
        task(*arguments, **options)
        runs.append(time.process_time() - start)
    return min(runs)


def first_slots(spec, cells=MOST_CELLS, most=sys.maxsize):
    """The input's first slots in every form, and how many times longer the whole is."""
    (*series, slots), seen = spec
    kept = min(max(cells // prod(series), FEWEST_SLOTS), slots, most)
    return Forms(simulated((*series, kept), seen)), slots / kept


@cache
def array_path(spec):
    """Each feature's seconds on the array. A quantile and an evaluation each include a fill."""
    array, results = simulated(*spec), []
    fill = cpu(lambda: results.append(netmend.fill(array)))
    return {
        "fill": fill,
        "quantile": fill + cpu(results[0].quantile, 0.95),
        "evaluate": fill + cpu(netmend.evaluate, array, methods="interpolation"),
        "decompose": cpu(netmend.decompose, array, max_sweeps=SWEEPS, **MODEL),
    }


def instant_recovery(values, keys, settings, inactive):
    """Stands in for the numerical fill, with numbers that take as long to write as real ones."""
    missing = np.isnan(values)
    parts = [np.where(missing, side * np.pi * np.nanmax(values), values) for side in (1, 0.9, 1.1)]
    status = np.where(missing, Status.FILLED, Status.MEASURED).astype(np.uint8)
    return SimpleNamespace(
        estimate=Estimate(*parts, status),
        method=Method((), None, None),
    )


def call(feature, data, out=None):
    if feature == "fill":
        return netmend.fill(data, out=out) if out else netmend.fill(data).values
    if feature == "quantile":
        return netmend.fill(data).quantile(0.95)
    if feature == "evaluate":
        return netmend.evaluate(data, methods="interpolation")
    return netmend.decompose(data, max_sweeps=1, **MODEL)


def call_command(feature, data, out):
    model = [f"--{name}={value}" for name, value in MODEL.items()]
    arguments = {
        "fill": ["fill", "-o", out],
        "quantile": ["fill", "--percentile=95"],
        "evaluate": ["evaluate", "--methods=interpolation"],
        "decompose": ["decompose", "-o", "model.npz", "--max-sweeps=1", *model],
    }
    with Path(os.devnull).open("w") as nowhere, patch("sys.stdout", nowhere):
        assert command([*arguments[feature], data, "-q"]) == 0


def added_seconds(interface, forms, features):
    """What the interface adds to each feature, beyond its library's own reading and writing."""
    added = {feature: -cpu(call, feature, forms.array) for feature in features}
    if interface in FRAMES:
        data = getattr(forms, FRAMES[interface])
        return {feature: added[feature] + cpu(call, feature, data) for feature in features}
    if interface == "Excel":
        with instant_sheets(forms.polars, "in.xlsx"):
            return {name: added[name] + cpu(call, name, "in.xlsx", "out.xlsx") for name in features}
    way, kind = (call_command, "CSV") if interface == "command" else (call, interface)
    ending, form, read, write = FORMATS[kind]
    source, out = f"in.{ending}", f"out.{ending}"
    write(getattr(forms, form), source)
    reading = cpu(read, source)
    for feature in features:
        added[feature] += cpu(way, feature, source, out) - reading
    added["fill"] -= cpu(write, read(out), out)
    return added


def ratios(interface, spec, features):
    """The interface's time less its library's, over the array's. The target is 2 at most."""
    series = prod(spec[0][:-1])
    if series > MOST_COLUMNS and interface.startswith("wide"):
        return [None] * len(features)
    forms, scale = first_slots(spec, MOST_SHEET_CELLS if interface == "Excel" else MOST_CELLS)
    base = array_path(spec)
    with patch("netmend.run.memory.recover_columns", instant_recovery):
        added = added_seconds(interface, forms, features)
    return [1 + scale * added[feature] / base[feature] for feature in features]


def slot_seconds(spec, form):
    """One slot through a stream and back, in the given form or through a file."""
    forms, _ = first_slots(spec, sys.maxsize, MOST_STREAM_SLOTS)
    if form in FORMATS:
        ending, _, read, write = FORMATS[form]
        source, out = f"in.{ending}", f"out.{ending}"
        write(forms.polars, source)
        seconds = cpu(command, ["stream", source, "-qo", out])
        return (seconds - cpu(read, source) - cpu(write, read(out), out)) / len(forms.times)

    def replay(slots):
        stream = netmend.Stream(period=PERIOD, every="15min")
        return [stream.update(slot).values for slot in slots]

    return cpu(replay, slots := forms.slots(form)) / len(slots)


def startup(inputs):
    """The whole command, from launch to exit, with its kernels compiled (seconds)"""

    def launch(*arguments):
        wall, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-m", "netmend", *arguments], check=True, stdout=-1)
        return time.perf_counter() - wall, sum(os.times()[2:4]) - before

    yield "Command", "Wall", "CPU"
    fill = ("fill", EXAMPLE, "-qo", "filled.csv")
    for title, arguments in (("--help", ["--help"]), ("fill examples/backbone.csv", fill)):
        runs = [launch(*arguments) for _ in range(3)]
        yield f"`netmend {title}`", *map(median, zip(*runs, strict=True))


def arrays(inputs):
    """The array path (CPU seconds)"""
    yield "Input", "Shape", "Seen", *FEATURES, "Stream, ms a slot"
    for name, spec in inputs.items():
        shape, seen = " × ".join(f"{n:,}" for n in spec[0]), f"{spec[1]:.0%}"
        yield name, shape, seen, *array_path(spec).values(), 1000 * slot_seconds(spec, "array")


def sizes(inputs):
    """Each feature through each interface, on the tiny / the large input (times the array path)"""
    yield "Interface", *FEATURES
    for interface in INTERFACES:
        both = [ratios(interface, inputs[name], FEATURES) for name in SIZES if name in inputs]
        yield interface, *(" / ".join(map(shown, pair)) for pair in zip(*both, strict=True))


def shapes(inputs):
    """A fill through each interface, on other shapes (times the array path)"""
    names = [name for name in inputs if name not in SIZES]
    yield "Interface", *names
    for interface in INTERFACES:
        yield interface, *(ratios(interface, inputs[name], ["fill"])[0] for name in names)


def streams(inputs):
    """A stream's slot through each interface (times the array path)"""
    yield "Interface", *inputs
    for form in (*SLOT_FORMS[1:], "CSV", "JSON Lines"):
        # The array is timed again beside each, since the machine's pace drifts.
        row = [
            median(slot_seconds(spec, form) / slot_seconds(spec, "array") for _ in range(3))
            for spec in inputs.values()
        ]
        yield f"command, {form}" if form in FORMATS else form, *row


PARTS = {part.__name__: part for part in (startup, arrays, sizes, shapes, streams)}


def shown(cell):
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell >= 10 else f"{cell:.1f}" if cell >= 0.95 else f"{cell:.2f}"
    return "" if cell is None else cell


def main(argv=None):
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=[*SIZES, *SHAPES])
    args = parser.parse_args(argv)
    inputs = {name: QUICK if args.quick else INPUTS[name] for name in args.inputs}
    with TemporaryDirectory() as scratch, chdir(scratch):
        # Load the kernels first, so that no figure pays for it.
        for warm in (array_path, partial(slot_seconds, form="array")):
            warm(((4, 4, 300), 0.5))
        gc.freeze()  # A full collection of the imports would land on one figure at random.
        for part in map(PARTS.get, args.parts):
            print(f"\n{part.__doc__}:\n")
            for number, row in enumerate(part(inputs)):
                print("|", " | ".join(map(shown, row)), "|", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
