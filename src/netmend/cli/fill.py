"""Fill the gaps in monitoring data. Example: netmend fill traffic.csv -o filled.csv"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netmend.cli import options, prometheus, totals
from netmend.errors import NetmendError

if TYPE_CHECKING:
    from netmend.api.filled import Filled


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "the filled file, in the format of its extension (CSV on stdout)")
    add = parser.add_argument
    add("--long", action="store_true", help="write a wide table long, with bounds and status")
    add("--report", metavar="FILE.html", help="also write a page of charts")
    add(
        "--report-series",
        action="append",
        metavar="NAME|KEY=LABEL",
        help="keep the report to these series, and name no others; may be repeated",
    )
    add("--json", action="store_true", help="print the summary as JSON")
    add("--percentile", type=float, metavar="95", help="print each series' percentile")
    add("--max-of", type=options.names, metavar="IN,OUT", help="rank the larger in each slot")
    add("--max-gap", metavar="LENGTH", help="leave longer gaps empty: slots, or a time like 2h")
    options.add_finishing(parser)
    add("--start", metavar="TIME", help="the first slot to return and rank; or 30d before the end")
    add("--end", metavar="TIME", help="where they stop short; +7d forecasts a week")
    totals.add_totals(parser)
    options.add_settings(parser)
    options.add_resources(parser)
    options.add_input(parser)
    prometheus.add_source(parser, ranged=False)


def run(args: argparse.Namespace) -> None:
    from netmend.api.fill import fill
    from netmend.cli.terminal import say

    data, window = _data_and_window(args)
    files = data if isinstance(data, list) else []
    output = _checked_output(args, files)
    filled = fill(
        data,
        out=None if output == "-" else output,
        keep=bool(output == "-" or args.report or args.percentile is not None),
        **{name: getattr(args, name) for name in ("long", "overwrite", "max_gap")},
        **window,
        **totals.totals_options(args, data),
        **options.resource_options(args),
        **options.settings_options(args),
        **options.reading_options(args) | options.finishing_options(args),
    )
    if output == "-":
        filled.save(output, long=args.long)
    if args.report:
        # The input's name may tell of other series than those chosen.
        source = ", ".join(Path(name).name for name in files[:3]) or args.query
        filled.report(
            args.report,
            title="" if args.report_series else source,
            series=args.report_series,
            percentile=args.percentile,
            max_of=args.max_of,
        )
    _print_results(filled, args)
    if not args.quiet:
        say(filled.summary)
    elif warnings := filled.summary.warnings:
        say("\n".join(f"Warning: {warning}." for warning in warnings))


def _data_and_window(args: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """A server is asked for the range itself, as far as that is in the past."""
    from netmend.slots.window import is_ahead

    window = {name: getattr(args, name) for name in ("start", "end")}
    if any(name.lower().startswith(("http://", "https://")) for name in args.input):
        window = {name: moment for name, moment in window.items() if is_ahead(moment)}
    return prometheus.data_of(argparse.Namespace(**vars(args) | dict.fromkeys(window))), window


def _checked_output(args: argparse.Namespace, files: list[str]) -> str | None:
    """Where the filled data goes: to standard output, if nothing else was asked for."""
    from netmend.sinks.write import check_target, output_format, wants_copies
    from netmend.sources.files.paths import expand

    if args.percentile is not None and not 0 < args.percentile < 100:
        raise NetmendError(f"--percentile must lie between 0 and 100, not {args.percentile:g}")
    if args.max_of and args.percentile is None:
        raise NetmendError("--max-of needs --percentile")
    if args.report_series and not args.report:
        raise NetmendError("--report-series needs --report")
    prints = args.json or args.percentile is not None
    output = args.output or (None if prints or args.report else "-")
    if output == "-" and prints:
        raise NetmendError("--json and --percentile use standard output; give -o a file")
    targets = [target for target in (output, args.report) if target not in (None, "-")]
    if len({Path(target).resolve() for target in targets}) < len(targets):
        raise NetmendError("-o and --report name the same file; give each its own")
    for target in targets:
        check_target(target, expand(files + totals.totals_files(args)), args.overwrite)
    if output is not None and Path(output).suffix and not wants_copies(output, expand(files)):
        output_format(output)
    return output


def _print_results(filled: "Filled", args: argparse.Namespace) -> None:
    result: dict[str, Any] = filled.summary.to_dict() if args.json else {}
    if args.percentile is not None:
        from netmend.sinks.write import write_table
        from netmend.sources.long import LongLayout

        rows, columns = filled.quantile_columns(args.percentile / 100, max_of=args.max_of)
        table = LongLayout().per_series(rows, columns)
        if not args.json:
            write_table(table, "-")
        result |= {"percentile": args.percentile, "percentiles": table.to_dicts()}
    if args.json:
        print(json.dumps(result, indent=2, default=str))
