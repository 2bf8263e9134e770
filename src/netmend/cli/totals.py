"""The options that give totals, for the commands that take them."""

import argparse
import copy
from typing import Any

from netmend.errors import NetmendError


def add_totals(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("known sums, such as SNMP totals and link loads").add_argument
    add(
        "--totals",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="tables with some of the data's keys, or link loads; or a Prometheus's address",
    )
    add(
        "--totals-query",
        action="append",
        metavar="SELECTOR",
        help="totals on that Prometheus, or on the input's; may be repeated",
    )
    add("--paths", metavar="FILE", help="each link's pairs: its keys, the data's, and a share")
    add("--topology", metavar="FILE", help="from, to, weight: links are routed by shortest paths")


def totals_files(args: argparse.Namespace) -> list[str]:
    """Those that no output may replace."""
    return [
        name for name in [*args.totals, args.paths, args.topology] if name and not _is_url(name)
    ]


def totals_options(args: argparse.Namespace, data: Any) -> dict[str, Any]:
    """Keyword arguments for `netmend.fill`, whose `data` may be a `Prometheus`."""
    given, queries = args.totals, args.totals_query or []
    servers = [name for name in given if _is_url(name)]
    totals: list[Any] = [name for name in given if name not in servers]
    if (queries or servers) and (not queries or len(servers) + hasattr(data, "selector") != 1):
        raise NetmendError(
            "totals from Prometheus need a --totals-query and one server: the input, or if that "
            "is a file, an address after --totals"
        )
    for query in queries:
        from netmend.sources.prometheus.selector import checked_selector
        from netmend.sources.prometheus.source import Prometheus

        source = Prometheus(servers[0], query) if servers else copy.copy(data)
        source.selector, source.start, source.end = checked_selector(query), None, None
        source.name = None
        totals.append(source)
    return {"totals": totals or None, "paths": args.paths, "topology": args.topology}


def _is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))
