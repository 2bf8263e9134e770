"""Hide measured cells and score each method on them. Example: netmend evaluate traffic.csv"""

import argparse
import json

from netmend.cli import options, prometheus, totals


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--pattern",
        choices=("sample", "outage", "blackout", "pairs"),
        default="sample",
        help="hide single cells, an origin for a while, everything for a while, or whole series",
    )
    add("--hide", type=float, default=0.2, metavar="SHARE", help="the share to hide (0.2)")
    add("--length", metavar="LENGTH", help="of an outage or blackout: slots, or a time like 2h")
    add(
        "--methods",
        type=options.names,
        metavar="A,B",
        help="some of default, without_totals, interpolation, expectile, poisson (all)",
    )
    add("--rank", type=int, help="the rank of the papers' models (35 and 20)")
    add("--json", action="store_true", help="print the scores as JSON")
    options.add_settings(parser)
    totals.add_totals(parser)
    options.add_input(parser)
    prometheus.add_source(parser)


def run(args: argparse.Namespace) -> None:
    from netmend.api.evaluate import evaluate

    data = prometheus.data_of(args)
    evaluation = evaluate(
        data,
        args.pattern,
        hide=args.hide,
        length=args.length,
        methods=args.methods,
        rank=args.rank,
        **totals.totals_options(args, data),
        **options.settings_options(args),
        **options.reading_options(args),
    )
    print(json.dumps(evaluation.to_dict(), indent=2) if args.json else evaluation)
