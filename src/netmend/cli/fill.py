"""Fill the gaps in monitoring data. Example: netmend fill traffic.csv -o filled.csv"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netmend.cli import options, prometheus
from netmend.errors import NetmendError

if TYPE_CHECKING:
    from netmend.api.filled import Filled


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "the filled file, in the format of its extension (CSV on stdout)")
    add = parser.add_argument
    add("--long", action="store_true", help="write a wide table long, with bounds and status")
    add("--report", metavar="FILE.html", help="also write a page of charts")
    add("--json", action="store_true", help="print the summary as JSON")
    add("--percentile", type=float, metavar="95", help="print each series' percentile")
    add("--max-gap", metavar="LENGTH", help="leave longer gaps empty: slots, or a time like 2h")
    add(
        "--exclude",
        action="append",
        metavar="START..END[,KEY=LABEL]",
        help="known downtime, left empty; may be repeated",
    )
    add("--sum-by", type=options.names, metavar="A,B", help="after filling, sum over other keys")
    options.add_settings(parser)
    options.add_resources(parser)
    options.add_input(parser)
    prometheus.add_source(parser)


def run(args: argparse.Namespace) -> None:
    from netmend.api.fill import fill
    from netmend.cli.terminal import say

    data = prometheus.data_of(args)
    files = data if isinstance(data, list) else []
    output = _checked_output(args, files)
    needed = _needs_cells(args, output)
    filled = fill(
        data,
        out=None if needed else output,
        overwrite=args.overwrite,
        max_gap=args.max_gap,
        exclude=args.exclude,
        sum_by=args.sum_by,
        **options.resource_options(args),
        **options.settings_options(args),
        **options.reading_options(args),
    )
    if output is not None and needed:
        filled.save(output, long=args.long)
    if args.report:
        from netmend.sinks.report.page import write_report

        title = ", ".join(Path(name).name for name in files[:3]) or args.query
        write_report(filled, args.report, title=title)
    _print_results(filled, args)
    if not args.quiet:
        say(filled.summary)
    elif warnings := filled.summary.warnings:
        say("\n".join(f"Warning: {warning}." for warning in warnings))


def _needs_cells(args: argparse.Namespace, output: str | None) -> bool:
    """Otherwise `fill` does the writing, and may do it block by block."""
    return bool(output == "-" or args.long or args.report or args.percentile is not None)


def _checked_output(args: argparse.Namespace, files: list[str]) -> str | None:
    """Where the filled data goes: to standard output, if nothing else was asked for."""
    from netmend.sinks.write import check_target, output_format
    from netmend.sources.files.paths import expand

    if args.percentile is not None and not 0 < args.percentile < 100:
        raise NetmendError(f"--percentile must lie between 0 and 100, not {args.percentile:g}")
    prints = args.json or args.percentile is not None
    output = args.output or (None if prints or args.report else "-")
    if output == "-" and prints:
        raise NetmendError("--json and --percentile use standard output; give -o a file")
    targets = [target for target in (output, args.report) if target not in (None, "-")]
    if len({Path(target).resolve() for target in targets}) < len(targets):
        raise NetmendError("-o and --report name the same file; give each its own")
    for target in targets:
        check_target(target, expand(files), args.overwrite)
    if output is not None and (Path(output).suffix or _needs_cells(args, output)):
        output_format(output)
    return output


def _print_results(filled: "Filled", args: argparse.Namespace) -> None:
    result: dict[str, Any] = filled.summary.to_dict() if args.json else {}
    if args.percentile is not None:
        from netmend.sinks.write import write_table
        from netmend.sources.long import LongLayout

        columns = filled.quantile_columns(args.percentile / 100)
        table = LongLayout().per_series(filled.mended.dataset, columns)
        if not args.json:
            write_table(table, "-")
        result |= {"percentile": args.percentile, "percentiles": table.to_dicts()}
    if args.json:
        print(json.dumps(result, indent=2, default=str))
