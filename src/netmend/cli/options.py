"""Options that several commands share: what to read and how, and how to fill."""

import argparse
from dataclasses import fields
from typing import Any

from netmend.parsing.options import CHOICES, Reading


def names(text: str) -> list[str]:
    """A comma-separated list; an empty string is an empty one."""
    return [name.strip() for name in text.split(",") if name.strip()]


def add_input(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    parser.add_argument(
        "input", nargs=nargs, help="files, globs, folders or archives; - is standard input"
    )
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """One flag for each field of `Reading`."""
    add = parser.add_argument_group("reading the input (inferred when left out)").add_argument
    add("--time", metavar="COLUMN", help="the column of timestamps")
    add("--keys", type=names, metavar="A,B", help="the columns that name a series")
    add("--values", type=names, metavar="A,B", help="the columns to fill")
    add("--step", metavar="5min", help="the length of a slot; finer data is binned")
    add("--timezone", metavar="ZONE", help="the zone of local timestamps, such as Europe/Paris")
    add("--date-order", choices=CHOICES["date_order"], help="how to read 03/04/2026")
    add("--decimal", choices=CHOICES["decimal"], metavar="MARK", help="the decimal mark: . or ,")
    add("--repeats", choices=CHOICES["repeats"], help="how to combine rows that share a slot")
    add("--counter", action="store_const", const=True, help="values are cumulative counters")
    add("--counters", dest="counter", type=names, metavar="A,B", help="only these columns are")
    add(
        "--no-counter",
        dest="counter",
        action="store_const",
        const=False,
        help="no column is a counter",
    )
    add("--uptime", metavar="COLUMN", help="the device's uptime, which shows its reboots")
    add("--absent", choices=CHOICES["absent"], help="what a row that is not there means")
    add("--all-pairs", action="store_true", help="also fill pairs that never occur")
    add("--extend", action="store_true", help="also fill before and after a series' life")
    add("--flows-by", metavar="BY", help="bin flow records by as, router, prefix or a length: /16")
    add("--variable", metavar="NAME", help="a sheet, an array in .npz or .mat, or an RRD's MAX")
    add("--encoding", default="utf-8", help="the text encoding (default: utf-8)")
    add("--format", help="the input's format, where its name does not say: csv, jsonl, ...")
    add(
        "--path-key",
        action=argparse.BooleanOptionalAction,
        help="whether each file holds series of its own, or all are parts of one table",
    )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `Reading`, or for `netmend.fill`."""
    return {
        field.name: getattr(args, field.name) for field in fields(Reading) if field.name in args
    }


def add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the estimate").add_argument
    add("--expectile", type=float, default=0.5, metavar="W", help="over 0.5 leans high (0.5)")
    add("--period", metavar="SLOTS", help="the traffic's cycle, in slots or as 1d (a day)")
    add("--interval", type=float, default=0.9, metavar="P", help="the intervals' coverage (0.9)")
    add("--seed", type=int, default=0, help="the random seed (0)")


def settings_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("expectile", "period", "interval", "seed")}


def add_finishing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what is known, and what is wanted").add_argument
    add(
        "--exclude",
        action="append",
        metavar="START..END[,KEY=LABEL]",
        help="known downtime, left empty; may be repeated",
    )
    add("--minimum", metavar="LIMIT", help="no fill lies under this number, or this column")
    add("--maximum", metavar="LIMIT", help="no fill lies over this number, or this column")
    add("--rate", choices=("/s", "bit/s"), help="give volumes per second; bit/s from octets")
    add("--sum-by", type=names, metavar="A,B", help="after filling, sum over other keys")


def finishing_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        name: getattr(args, name) for name in ("exclude", "minimum", "maximum", "rate", "sum_by")
    }


def add_resources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("large Parquet input").add_argument
    add("--memory", metavar="SIZE", help="past this budget, work block by block (4GB)")
    add("--scheduler", metavar="ADDRESS", help="work on the Dask cluster at this address")


def resource_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"memory": args.memory, "client": args.scheduler}


def add_output(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=purpose)
    parser.add_argument("--overwrite", action="store_true", help="allow replacing the input")
