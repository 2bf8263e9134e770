"""The `netmend` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from netmend.errors import NetmendError
from netmend.wording import in_command

# A command's module imports NumPy and the rest only inside `run`, so that help is instant.
COMMANDS = {
    "fill": "fill the gaps in a file, with an interval for each fill",
    "stream": "fill live rows, slot by slot as they arrive",
    "serve": "fill live Prometheus series, and expose them on /metrics",
    "evaluate": "hide measured cells, and compare how well each method recovers them",
    "decompose": "fit a CP model, and save its factors with their labels",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"netmend: {message}; see {self.prog} --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version

        print(f"netmend {version('netmend')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="netmend", description="Recover missing network-monitoring data.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        module = import_module(f"netmend.cli.{name}")
        command = commands.add_parser(name, help=purpose, description=module.__doc__)
        module.configure(command)
        command.add_argument("-q", "--quiet", action="store_true", help="no progress or summary")
        command.set_defaults(run=module.run)
    return parser


def _tune_process() -> None:
    """Cut what a short run would spend on starting and ending."""
    # The work is shared among netmend's own threads, so BLAS's would only start and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage, and at exit none needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # An exception, unlike the signal's own action, removes scratch files on its way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is the command's own, not a caller's.
        _tune_process()
    with in_command():
        return _run(build_parser().parse_args(argv))


def _run(args: argparse.Namespace) -> int:
    from netmend.cli.terminal import showing_logs

    try:
        with showing_logs(progress=not args.quiet):
            return args.run(args) or 0
    except NetmendError as error:
        print("netmend:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        print("netmend: out of memory; pass less data, or Parquet with --memory", file=sys.stderr)
        return 2
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # The reader left, as `head` does.
            return 141
        print(f"netmend: cannot go on: {error}", file=sys.stderr)
        return 2
