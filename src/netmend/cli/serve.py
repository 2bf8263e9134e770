"""Mend live Prometheus series, and expose them on /metrics.
Example: netmend serve http://localhost:9090 --query ifHCInOctets --checkpoint state.npz"""

import argparse
import logging
from dataclasses import fields

from netmend.cli import options, prometheus


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", help="the address of the Prometheus server")
    add("--listen", default="9877", metavar="[HOST:]PORT", help="for /metrics (127.0.0.1:9877)")
    add("--step", metavar="1min", help="the length of a slot (the scrape interval)")
    add("--counter", action=argparse.BooleanOptionalAction, help="values are cumulative (found)")
    add("--sum-by", type=options.names, metavar="A,B", help="after filling, sum over other labels")
    add("--history", metavar="2d", help="how much of the past to learn from at the start (2d)")
    add(
        "--delay",
        metavar="TIME",
        help="how long to wait for a slot's samples (one scrape interval)",
    )
    add("--checkpoint", metavar="FILE", help="save the state here, and resume from it if it exists")
    add("--checkpoint-every", metavar="TIME", help="how often, besides when stopping (5min)")
    add("--max-series", type=int, metavar="N", help="the most series to follow (50,000)")
    add("--max-gap", metavar="LENGTH", help="silence that makes a series inactive (1h)")
    add("--half-life", type=float, metavar="SLOTS", help="when old data counts half")
    add("--minimum", type=float, metavar="NUMBER", help="no fill lies under this")
    add("--maximum", type=float, metavar="NUMBER", help="no fill lies over this")
    options.add_settings(parser)
    prometheus.add_source(parser, ranged=False)


def run(args: argparse.Namespace) -> None:
    from netmend.api.serve.service import Options, Service
    from netmend.run.lock import sole_user
    from netmend.sinks.write import check_target

    if args.checkpoint is not None:
        check_target(args.checkpoint)
    args.settings = options.settings_options(args)
    args.settings |= {
        name: getattr(args, name) for name in ("max_gap", "half_life", "minimum", "maximum")
    }
    given = {field.name: getattr(args, field.name) for field in fields(Options)}
    chosen = Options(**{name: value for name, value in given.items() if value is not None})
    logging.getLogger("netmend.serve").setLevel(logging.WARNING if args.quiet else logging.INFO)
    with sole_user(args.checkpoint):
        Service(prometheus.source_of(args.url, args), chosen).run(args.listen)
