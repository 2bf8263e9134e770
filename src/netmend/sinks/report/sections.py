"""The report's text and tables, which need no script."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from netmend.models.result import Accuracy
from netmend.sinks.axes import is_fill
from netmend.sinks.choice import in_parts
from netmend.sinks.markup import Html, joined, short, table, tag
from netmend.sinks.report.contents import Contents
from netmend.sinks.report.gap_map import MOST_ROWS, gap_map
from netmend.sinks.report.ranking import Ranking
from netmend.sinks.report.totals import totals_table
from netmend.status import WORDS, Status

LISTED = 10


def all_of(contents: Contents, ranking: Ranking | None) -> Iterator[Html]:
    summary, columns = contents.summary, contents.mended.estimates
    yield from _introduction(contents)
    suffixes = {name: f": {name}" if len(summary.columns) > 1 else "" for name in columns}
    most_rows = min(2 * MOST_ROWS // len(columns), MOST_ROWS)
    for name, suffix in suffixes.items():
        yield tag("h2", f"Where the gaps are{suffix}", _legend(WORDS))
        yield gap_map(columns[name].status, contents.rows, contents.names, most_rows)
        yield _figures(contents, name)
    yield from _finder(contents, ranking)
    for name, suffix in suffixes.items():
        method = summary.columns[name].method
        yield totals_table(method, suffix)
        errors = Html() if contents.chosen else _errors(method.accuracy, suffix)
        yield tag("div", errors, _suspects(contents, name, suffix), class_="pair")


def _introduction(contents: Contents) -> Iterator[Html]:
    summary, warnings = contents.summary, list(contents.summary.warnings)
    yield tag("p", summary.extent, *(f" Read {note}." for note in summary.notes))
    if (shown := len(contents.mended.estimates)) < len(summary.columns):
        warnings.append(f"Only the first {shown} value columns are shown")
    if (shown := len(contents.rows)) < summary.series:
        warnings.append(
            f"Only the largest {shown:,} series are mapped, listed and charted; "
            "a report for chosen series shows any others"
        )
    yield from (tag("p", f"{warning}.", class_="warning") for warning in warnings)


def _figures(contents: Contents, name: str) -> Html:
    column, interval = contents.summary.columns[name], f"{100 * contents.summary.interval:g}%"
    fills = column.cells["filled"] + column.cells["unsupported"]
    figures = [(f"{fills:,}", f"cells filled, {fills / sum(column.cells.values()):.1%} of all")]
    if accuracy := column.method.accuracy:
        figures += [
            (f"{accuracy.expected.l1:.1%}", "error to expect in the fills"),
            (f"{accuracy.interpolation.l1:.1%}", "error of linear interpolation"),
            (f"{accuracy.coverage:.0%}", f"inside the {interval} interval"),
        ]
    elif (reach := _reach(contents, name)) is not None:
        figures.append((f"±{reach:.1%}", f"mean reach of the fills' {interval} intervals"))
    figures.append((f"{column.cells['suspect']:,}", "suspect measurements"))
    return tag("div", *(tag("div", tag("b", n), text) for n, text in figures), class_="figures")


def _reach(contents: Contents, name: str) -> float | None:
    """Half the intervals' width, as a share of the fills."""
    values, lower, upper, status = contents.mended.estimates[name]
    width = size = 0.0
    for part in in_parts(contents.rows, status.shape[1]):
        fills = is_fill(status[part])
        width += np.sum(upper[part][fills] - lower[part][fills], dtype=float)
        size += np.sum(np.abs(values[part][fills]), dtype=float)
    return width / size / 2 if size and np.isfinite(width) else None


def _finder(contents: Contents, ranking: Ranking | None) -> Iterator[Html]:
    """finder.js draws the charts of the series that match the search."""
    hint = f"Find among {len(contents.rows):,} series"
    yield tag("input", type="search", id="find", placeholder=hint, aria_label=hint)
    more = [tag("span", tag("i", class_="band"), f"{100 * contents.summary.interval:g}% interval")]
    if ranking is not None:
        yield from ranking.tables(contents)
        more.append(tag("span", tag("i", class_="mark"), "percentile"))
    yield tag("h2", "Series, largest first", _legend(("line", "filled", "suspect"), more))
    yield tag("noscript", tag("p", "To see the charts, open this file in a web browser."))
    yield tag("div", id="charts", class_="pair")
    yield tag("p", tag("span", id="count"), tag("button", "Show more", id="more", hidden=""))


def _errors(accuracy: Accuracy | None, suffix: str) -> Html:
    if accuracy is None:
        return _section(f"Error to expect{suffix}", Html(), "It could not be measured.")
    bands = [
        (f"{short(b.low)} to {short(b.high)}", b.cells, b.l1, b.interpolation_l1)
        for b in accuracy.by_size
    ]
    bands.append(("all", accuracy.trial_cells, accuracy.expected.l1, accuracy.interpolation.l1))
    rows = [(size, f"{n:,}", _bar(ours, "filled"), _bar(x, "line")) for size, n, ours, x in bands]
    return _section(
        f"Error by size of value{suffix}",
        table(("true value", "trial cells", "netmend", "interpolation"), rows),
        "Measured cells were hidden in the shapes of the real gaps, then filled. "
        "The error is the sum of the absolute errors over the sum of the true values.",
    )


def _bar(error: float, kind: str) -> str:
    if not np.isfinite(error):
        return "not defined"
    return joined(
        [f"{error:.1%}", tag("i", class_=f"bar {kind}", style=f"width:{min(error, 1):.0%}")]
    )


def _suspects(contents: Contents, name: str, suffix: str) -> Html:
    values, _, _, status = contents.mended.estimates[name]
    column, times = contents.summary.columns[name], contents.mended.dataset.time.labels
    found = (
        (abs(values[row, slot]), row, int(slot))
        for row in contents.rows
        for slot in np.flatnonzero(status[row] == Status.SUSPECT)
    )
    rows = []
    for _, row, slot in heapq.nlargest(LISTED, found):
        measured = values[row][status[row] == Status.MEASURED]
        numbers = (values[row, slot], np.median(measured) if len(measured) else np.nan)
        shown = (short(number, column.unit) for number in numbers)
        rows.append((times[slot], tag("a", contents.names[row], href="#"), *shown))
    if not (count := column.cells["suspect"]):
        return _section(f"Suspects{suffix}", Html(), "No measurement looks suspect.")
    some = f" These are {len(rows)} of {count:,}, the largest first." if count > len(rows) else ""
    return _section(
        f"Suspects{suffix}",
        table(("time", "series", "value", "median"), rows),
        f"Far from what was expected, and returned as they were given.{some}",
    )


def _section(heading: str, content: Html, remark: str) -> Html:
    return tag("section", tag("h2", heading), content, tag("p", remark))


def _legend(kinds: Iterable[str], more: Iterable[Html] = ()) -> Html:
    keys = (tag("span", tag("i", class_=k), "measured" if k == "line" else k) for k in kinds)
    return tag("small", *keys, *more)
