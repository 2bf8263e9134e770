"""Fill live rows, slot by slot. Example: poller | netmend stream --checkpoint state.npz"""

import argparse
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netmend.cli import options
from netmend.errors import NetmendError, check_whole
from netmend.parsing.options import Reading

if TYPE_CHECKING:
    from netmend.run.pipe.request import StreamRequest

# These need all the rows before any slot can be told, or are for other formats.
BATCH_ONLY = ("absent", "all_pairs", "extend", "flows_by", "variable", "path_key")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", nargs="?", default="-", help="CSV or JSON Lines in time order (standard input)")
    add("-o", "--output", default="-", metavar="FILE", help=".csv, .tsv or .jsonl (CSV on stdout)")
    add("--checkpoint", metavar="FILE", help="save the state here, and resume from it if it exists")
    add("--wait", type=int, metavar="SLOTS", help="keep slots open so long (as rows have lagged)")
    add("--long", action="store_true", help="write a wide table long, with bounds and status")
    add("--max-gap", metavar="LENGTH", help="silence that makes a series inactive: slots, or 2h")
    add("--half-life", type=float, metavar="SLOTS", help="when old data counts half")
    options.add_finishing(parser)
    options.add_settings(parser)
    add = parser.add_argument_group("a CP model alone, in place of the blend").add_argument
    add("--rank", type=int, help="its rank (10)")
    add("--loss", choices=("expectile", "poisson"), help="its loss (expectile)")
    add("--solver", choices=("newton", "sgd"), help="sgd is Algorithm 1 of Ye and Mateos (newton)")
    add("--sgd-step", type=float, metavar="SIZE", help="where sgd's line search starts")
    options.add_reading(parser)
    for action in parser._actions:
        if action.dest in BATCH_ONLY and action.const is not False:
            action.help = argparse.SUPPRESS


def run(args: argparse.Namespace) -> int:
    from netmend.cli.terminal import say
    from netmend.run.pipe.pipeline import Pipeline

    _check_files(args)
    pipeline = Pipeline(_request(args), args.checkpoint)
    pipeline.run(args.input, args.output)
    if not args.quiet:
        say(pipeline.summary())
    return pipeline.shutdown.signal and 128 + pipeline.shutdown.signal


def _check_files(args: argparse.Namespace) -> None:
    from netmend.sinks.write import check_target

    names = [name for name in (args.input, args.output, args.checkpoint) if name not in (None, "-")]
    files = [Path(name).stat() for name in names if Path(name).is_file()]
    files += [os.fstat(0)] * (args.input == "-")
    twice = any(os.path.samestat(*pair) for pair in combinations(files, 2))
    if twice or len({Path(name).resolve() for name in names}) < len(names):
        raise NetmendError("the input, -o and --checkpoint must be different files")
    if args.input != "-" and not Path(args.input).exists():
        raise NetmendError(f"cannot read {args.input}: no such file")
    for target in (args.output, args.checkpoint):
        if target not in (None, "-"):
            check_target(target)


def _request(args: argparse.Namespace) -> "StreamRequest":
    from netmend.models.cp.losses import Expectile, Poisson
    from netmend.models.online.settings import StreamSettings
    from netmend.run.pipe.request import StreamRequest
    from netmend.slots.finish import Finishing

    given: dict[str, Any] = options.reading_options(args) | {"minimum": None, "maximum": None}
    finishing = Finishing.of(Reading(**given), live=True, **options.finishing_options(args))
    reading = finishing.reading
    for name in BATCH_ONLY:
        if getattr(reading, name):
            flag = "--" + name.replace("_", "-")
            raise NetmendError(f"{flag} needs the whole input at once; use netmend fill")
    check_whole("--wait", args.wait or 0, least=0)
    squared = args.loss == "expectile"
    settings = StreamSettings(
        expectile=0.5 if squared else args.expectile,
        interval=args.interval,
        seed=args.seed,
        half_life=args.half_life,
        rank=args.rank,
        loss=Expectile(args.expectile) if squared else args.loss and Poisson(),
        solver=args.solver,
        step=args.sgd_step,
    )
    return StreamRequest(settings, finishing, args.period, args.max_gap, args.wait, args.long)
