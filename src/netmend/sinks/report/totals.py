"""The report's table of how each total agrees with the data."""

import math

from netmend.models.result import Method
from netmend.models.totals.effect import MethodWithTotals
from netmend.sinks.markup import Html, short, table, tag
from netmend.sinks.totals import totals_lines

MOST_TOTALS = 500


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
