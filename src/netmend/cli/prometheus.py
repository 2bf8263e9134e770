"""The options that name series on a Prometheus server, for the commands that read from one."""

import argparse
import re
from typing import Any

from netmend.errors import NetmendError

_ACCESS = ("token_file", "user", "password_file", "ca_file", "header", "timeout", "retries")
_OPTIONS = ("query", "start", "end", "name", *_ACCESS)


def add_source(parser: argparse.ArgumentParser, ranged: bool = True) -> None:
    add = parser.add_argument_group("Prometheus, when the input is its address").add_argument
    add("--query", metavar="SELECTOR", help="the series of one metric: 'ifHCInOctets{job=\"a\"}'")
    if ranged:
        add("--start", metavar="TIME", help="a time, or how long ago: 30d (a week before the end)")
        add("--end", metavar="TIME", help="the same; the range stops short of it (now)")
    add("--name", help="what to call the metric in the output (its own name)")
    add("--token-file", metavar="FILE", help="holds a bearer token ($NETMEND_PROMETHEUS_TOKEN)")
    add("--user", help="the user for basic authentication")
    add("--password-file", metavar="FILE", help="holds the password ($NETMEND_PROMETHEUS_PASSWORD)")
    add("--ca-file", metavar="FILE", help="the certificates to trust (the system's)")
    add("--header", action="append", help="'X-Scope-OrgID: team', or @FILE of such lines")
    add("--timeout", type=float, metavar="SECONDS", help="the time limit of one request (60)")
    add("--retries", type=int, metavar="N", help="more tries while it is down or busy (3)")


def data_of(args: argparse.Namespace) -> Any:
    """The command's input: a `Prometheus` if it is an address, and otherwise the paths."""
    if not any(re.match(r"https?://", name, re.IGNORECASE) for name in args.input):
        if given := list(_given(args)):
            raise NetmendError(
                f"--{given[0].replace('_', '-')} is for Prometheus; as the input, give its "
                "address in a form like http://localhost:9090"
            )
        return args.input
    if len(args.input) > 1:
        raise NetmendError("give one server as the input, and the selector with --query")
    return source_of(args.input[0], args)


def source_of(url: str, args: argparse.Namespace) -> Any:
    from netmend.sources.prometheus.source import Prometheus

    given = _given(args)
    return Prometheus(url, given.pop("query", ""), **given)


def _given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _OPTIONS if (value := getattr(args, name, None)) is not None}
