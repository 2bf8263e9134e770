"""The report's long tables: each series' percentile, and how each total agrees with the data."""

import math
from collections.abc import Iterator

import numpy as np

from netmend.models.result import Method
from netmend.models.totals.effect import MethodWithTotals
from netmend.sinks.markup import Html, joined, short, table, tag
from netmend.sinks.report.contents import Contents, Ranking
from netmend.sinks.totals import totals_lines

MOST_TOTALS = 500
DIGITS = 5  # A bill needs more than a chart.


def series_link(contents: Contents, row: int) -> Html:
    """finder.js makes a click on it chart the series."""
    return tag("a", contents.names[row], href="#")


def percentile_tables(contents: Contents, ranking: Ranking) -> Iterator[Html]:
    columns, units = ranking.columns, {n: c.unit for n, c in contents.summary.columns.items()}
    header = ("series", "value", f"{100 * contents.summary.interval:g}% interval", "measured only")
    for prefix in (key.removesuffix("measured") for key in columns if key.endswith("measured")):
        of = ranking.max_of or [prefix.removesuffix("_") or next(iter(units))]
        rows = []
        for row in contents.rows[np.argsort(-columns[prefix + "value"][contents.rows])]:
            value, lower, upper, measured = (
                short(columns[prefix + part][row], units.get(of[0]), DIGITS)
                for part in ("value", "lower", "upper", "measured")
            )
            interval = joined([tag("span", lower), " to ", tag("span", upper)])
            rows.append((series_link(contents, row), tag("b", value), interval, measured))
        subject = f"the larger of {' and '.join(of)}" if len(of) > 1 else of[0]
        yield tag(
            "h2", _ordinal(ranking.percentile), " percentile", f" of {subject}" * (len(units) > 1)
        )
        yield tag("div", table(header, rows), class_="long percentiles")


def _ordinal(number: float) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th") if number // 10 != 1 else "th"
    return f"{number:g}{ending}"


def totals_table(method: Method, suffix: str) -> Html:
    if not isinstance(method, MethodWithTotals):
        return Html()
    totals, odd = method.totals.agreements, set(method.totals.disagreeing)
    worst_first = sorted(totals, key=lambda total: (total not in odd, -total.difference))
    rows = [
        (
            total.name,
            f"{total.difference:.1%}" if math.isfinite(total.difference) else "–",
            short(total.gain),
            (tag("b", "disagrees") if total in odd else "agrees")
            if total.used
            else tag("b", "unused"),
        )
        for total in worst_first[:MOST_TOTALS]
    ]
    remarks = [
        "The gain is what a total reads for each unit of its series' sum. The difference is what "
        "neither that nor the gaps explain.",
        *totals_lines(method),
        f"These are the worst {MOST_TOTALS:,} of {len(totals):,}." * (len(totals) > MOST_TOTALS),
    ]
    header = ("total", "difference", "gain", "verdict")
    return tag(
        "section",
        tag("h2", f"How the totals agree with the measurements{suffix}"),
        tag("div", table(header, rows), class_="long totals"),
        tag("p", " ".join(remarks)),
    )
