"""Every feature through every interface, in CPU time: python -m benchmarks.interfaces

Prints the figures of docs/speed.md. The numerical work is the same whatever the interface, so it
is timed once, on the array. Each interface's own cost is then timed with those results reused.
"""

import gc
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, contextmanager
from copy import deepcopy
from functools import cache, partial
from math import prod
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import netmend
from benchmarks.harness import parser_for
from benchmarks.interface_forms import FORMATS, FRAMES, PERIOD, Forms, instant_sheets, simulated
from benchmarks.interface_tools import TOOLS
from netmend.cli.main import main as command
from netmend.parsing.options import Reading
from netmend.sources.files.read import read_dataset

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
QUICK, WARM_UP = ((3, 3, 30), 0.7), ((4, 4, 300), 0.5)
OPTIONS = {
    "counters": {"counter": True},
    "limits": {"minimum": 0, "maximum": 10**6},
    "forecast": {"end": f"+{PERIOD}"},
}
FEATURES = ("fill", *OPTIONS, "totals", "percentile", "evaluate", "decompose")
# The numerical work, whose results are reused.
NUMERICAL = (
    "netmend.run.memory.recover_columns",
    "netmend.run.totals.with_totals",
    "netmend.run.ranking.percentiles",
)
MODEL = {"rank": 10, "ridge": 0.01, "smooth": 0.1, "tol": 0}
SWEEPS = 50
INTERFACES = (*FRAMES, *FORMATS, "Excel", "command")
MAIN_INTERFACES = ("pandas", "Polars", "CSV", "command")
SLOT_FORMS = ("array", "dict", "pandas", "Polars", "xarray")
# Past these, only the first slots are timed, and the time is scaled up to all of them.
MOST_CELLS, MOST_STREAM_SLOTS, FEWEST_SLOTS = 1_100_000, 500, 3
MOST_COLUMNS = 25_000
SHORT_SECONDS = 0.15
_results, _reusing = {}, [0.0]


def cpu(task, *arguments, runs=3):
    """CPU seconds over all threads; the least of some runs, if they are short."""
    times = []
    while len(times) < runs and sum(times) < SHORT_SECONDS:
        start = time.process_time() - _reusing[0]
        task(*arguments)
        times.append(time.process_time() - _reusing[0] - start)
    return min(times)


@contextmanager
def numerical_work(key, timed):
    """It is done and kept under `key`; or, unless `timed`, taken from there off the clock."""

    def stand_in(name, real, *arguments):
        # A long table lacks the series and the last slots that were never measured.
        first = arguments[0][0] if isinstance(arguments[0], list | tuple) else None
        place = key, name, getattr(first, "shape", None)
        if timed or place not in _results:
            start, result = time.process_time(), real(*arguments)
            start = time.process_time() if timed else start
            _results[place] = deepcopy(result)
        else:
            start, result = time.process_time(), deepcopy(_results[place])
        _reusing[0] += time.process_time() - start
        return result

    with ExitStack() as stack:
        for name in NUMERICAL:
            stack.enter_context(patch(name, partial(stand_in, name, resolve_name(name))))
        yield


def first_slots(spec, cells=MOST_CELLS, most=sys.maxsize):
    """The input's first slots in every form, and how many times longer the whole is."""
    (*series, slots), seen = spec
    kept = min(max(cells // prod(series), FEWEST_SLOTS), slots, most)
    return Forms(simulated((*series, kept), seen)), slots / kept


@cache
def array_seconds(spec, feature):
    forms = Forms(simulated(*spec))
    with numerical_work((forms.array.shape, spec[1], feature), timed=True):
        return cpu(call, feature, forms.of(feature).array, None, forms.array_totals, SWEEPS)


def call(feature, data, out=None, totals=None, sweeps=1):
    if feature == "percentile":
        return netmend.fill(data).quantile(0.95)
    if feature == "evaluate":
        return netmend.evaluate(data, methods=["default", "interpolation"])
    if feature == "decompose":
        return netmend.decompose(data, max_sweeps=sweeps, **MODEL)
    options = {"totals": totals} if feature == "totals" else OPTIONS.get(feature, {})
    return netmend.fill(data, out=out, **options) if out else netmend.fill(data, **options).values


def call_command(feature, data, out, totals):
    def flags(options):
        return [f"--{name}" if x is True else f"--{name}={x}" for name, x in options.items()]

    arguments = {
        "totals": ["fill", "-o", out, f"--totals={totals}"],
        "percentile": ["fill", "--percentile=95"],
        "evaluate": ["evaluate", "--methods=default,interpolation"],
        "decompose": ["decompose", "-o", "model.npz", "--max-sweeps=1", *flags(MODEL)],
    }.get(feature) or ["fill", "-o", out, *flags(OPTIONS.get(feature, {}))]
    with Path(os.devnull).open("w") as nowhere, patch("sys.stdout", nowhere):
        assert command([arguments[0], data, *arguments[1:], "-q"]) == 0


def own_seconds(interface, forms, feature):
    """The time through the interface, less its library's own reading and writing."""
    given = forms.of(feature)
    if interface == "array":
        return cpu(call, feature, given.array, None, forms.array_totals)
    if interface in FRAMES:
        return cpu(call, feature, getattr(given, FRAMES[interface]), None, forms.totals)
    if interface == "Excel":
        with instant_sheets(given.polars, "in.xlsx"):
            return cpu(call, feature, "in.xlsx", "out.xlsx")
    way, kind = (call_command, "CSV") if interface == "command" else (call, interface)
    ending, form, read, write = FORMATS[kind]
    source, out = f"in.{ending}", Path(f"out.{ending}")
    write(getattr(given, form), source)
    forms.totals.write_csv("totals.csv")
    out.unlink(missing_ok=True)
    seconds = cpu(way, feature, source, str(out), "totals.csv") - cpu(read, source)
    return seconds - cpu(write, read(out), out) if out.exists() else seconds


def ratios(spec, feature, interfaces):
    """Each interface's time less its library's, over the array's. The target is 2 at most."""
    (forms, scale), base = first_slots(spec), array_seconds(spec, feature)
    with numerical_work((forms.array.shape, spec[1], feature), timed=False):
        bare = own_seconds("array", forms, feature)
        return [
            None
            if name.startswith("wide") and prod(spec[0][:-1]) > MOST_COLUMNS
            else 1 + scale * (own_seconds(name, forms, feature) - bare) / base
            for name in interfaces
        ]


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
    yield "Input", "Shape", "Seen", "fill", "decompose", "Stream, ms a slot"
    for name, spec in inputs.items():
        shape, seen = " × ".join(f"{n:,}" for n in spec[0]), f"{spec[1]:.0%}"
        seconds = (array_seconds(spec, feature) for feature in ("fill", "decompose"))
        yield name, shape, seen, *seconds, 1000 * slot_seconds(spec, "array")


def features(inputs):
    """Each feature on the tiny / the large input (CPU seconds, then times the array path)"""
    yield "Feature", "Array, s", *MAIN_INTERFACES
    for feature in FEATURES:
        both = [
            (array_seconds(spec, feature), *ratios(spec, feature, MAIN_INTERFACES))
            for name, spec in inputs.items()
            if name in SIZES
        ]
        yield feature, *(" / ".join(map(shown, pair)) for pair in zip(*both, strict=True))


def formats(inputs):
    """A fill through each interface (times the array path)"""
    yield "Interface", *inputs
    columns = [ratios(spec, "fill", INTERFACES) for spec in inputs.values()]
    yield from zip(INTERFACES, *columns, strict=True)


def tools(inputs):
    """Other tools' files, as many records as the tiny / the large input has cells"""
    yield "Files", "Size, MB", "CPU seconds", "Times a bare parser"
    specs = [spec for name, spec in inputs.items() if name in SIZES]
    for name in (*TOOLS, "OpenMetrics, written"):
        if name != "RRD" or shutil.which("rrdtool"):
            both = [(_reading if name in TOOLS else _writing)(name, spec) for spec in specs]
            yield name, *(" / ".join(map(shown, pair)) for pair in zip(*both, strict=True))


def _reading(name, spec):
    TOOLS[name].write(folder := Path(mkdtemp(dir=".")), prod(spec[0]))
    paths = sorted(folder.iterdir())
    ours = cpu(read_dataset, paths, Reading())
    # rrdtool is another process, whose time is the children's.
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    theirs = cpu(lambda: list(map(TOOLS[name].parse, paths)), runs=1)
    theirs += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    return sum(path.stat().st_size for path in paths) / 1e6, ours, ours / theirs


def _writing(_, spec):
    """Beside Polars' writing of the same rows as CSV."""
    with numerical_work((*spec, "fill"), timed=False):
        filled = netmend.fill(Forms(simulated(*spec)).polars, timezone="UTC")
    ours = cpu(filled.save, "out.om")
    theirs = cpu(filled.to_table().write_csv, "out.csv")
    return Path("out.om").stat().st_size / 1e6, ours, ours / theirs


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


PARTS = {part.__name__: part for part in (startup, arrays, features, formats, tools, streams)}


def shown(cell):
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell >= 10 else f"{cell:.1f}" if cell >= 0.95 else f"{cell:.2g}"
    return "" if cell is None else cell


def main(argv=None):
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=[*SIZES, *SHAPES])
    args = parser.parse_args(argv)
    inputs = {name: QUICK if args.quick else INPUTS[name] for name in args.inputs}
    with TemporaryDirectory() as scratch, chdir(scratch):
        # Load the kernels first, so that no figure pays for it.
        for feature in FEATURES:
            array_seconds(WARM_UP, feature)
        slot_seconds(WARM_UP, "array")
        gc.freeze()  # A full collection of the imports would land on one figure at random.
        for part in map(PARTS.get, args.parts):
            print(f"\n{part.__doc__}:\n")
            for number, row in enumerate(part(inputs)):
                print("|", " | ".join(map(shown, row)), "|", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
