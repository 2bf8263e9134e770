"""The page and its sections. It has no script and loads nothing, so it opens offline."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from netmend.models.result import Accuracy, Estimate
from netmend.sinks.report import charts
from netmend.sinks.summary import ColumnSummary, Summary
from netmend.slots.dataset import Dataset, Mended
from netmend.status import WORDS, Status
from netmend.storage import PathLike, atomic_path

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LARGEST_SERIES, _LISTED, _COLUMNS = 6, 10, 8


def write_report(mended: Mended, summary: Summary, path: PathLike, title: str = "") -> None:
    page = render(mended, summary, title)
    with atomic_path(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")


def render(mended: Mended, summary: Summary, title: str = "") -> str:
    dataset = mended.dataset
    body = [f"<h1>{escape(title or 'netmend report')}</h1>", _introduction(summary)]
    for name, estimate in list(mended.estimates.items())[:_COLUMNS]:
        if len(summary.columns) > 1:
            body.append(f"<h1>{escape(name)}</h1>")
        column = summary.columns[name]
        body += [
            _figures(column, summary.interval),
            _gaps(dataset, estimate),
            _largest(dataset, estimate, summary.interval),
            "<div class=pair>",
            _errors(column.method.accuracy),
            _suspects(dataset, estimate),
            "</div>",
        ]
    if len(summary.columns) > _COLUMNS:
        body.append(f"<p>Only the first {_COLUMNS} value columns are shown.</p>")
    style = files("netmend.sinks.report").joinpath("style.css").read_text("utf-8")
    return (
        '<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width='
        f'device-width"><meta http-equiv=Content-Security-Policy content="{_POLICY}">'
        f"<title>netmend: {escape(title)}</title><style>{style}</style>"
        f"<main>{''.join(body)}</main></html>\n"
    )


def _introduction(summary: Summary) -> str:
    step = f" of {summary.step}" if summary.step else ""
    text = f"{summary.series:,} series, {summary.slots:,} slots{step}, "
    text += f"{summary.start} to {summary.end}." + "".join(f" Read {n}." for n in summary.notes)
    warnings = "".join(f"<p class=warning>{escape(text)}.</p>" for text in summary.warnings)
    return f"<p>{escape(text)}</p>{warnings}"


def _figures(column: ColumnSummary, interval: float) -> str:
    cells = column.cells
    fills = cells["filled"] + cells["unsupported"]
    figures = [(f"{fills:,}", f"cells filled, {fills / sum(cells.values()):.1%} of all")]
    if accuracy := column.method.accuracy:
        figures += [
            (f"{accuracy.expected.l1:.1%}", "error to expect in the fills"),
            (f"{accuracy.interpolation.l1:.1%}", "error of linear interpolation"),
            (f"{accuracy.coverage:.0%}", f"inside the {100 * interval:g}% interval"),
        ]
    figures.append((f"{cells['suspect']:,}", "suspect measurements"))
    tiles = "".join(f"<div><b>{number}</b>{meaning}</div>" for number, meaning in figures)
    return f"<div class=figures>{tiles}</div>"


def _gaps(dataset: Dataset, estimate: Estimate) -> str:
    count = len(dataset.keys)
    named = np.unique(np.linspace(0, count - 1, min(count, 10)).round().astype(int))
    rows = {int(series): _name(dataset, series) for series in named}
    picture = charts.gap_map(estimate.status, rows, dataset.time.labels)
    return f"<h2>Where the gaps are{_legend(WORDS)}</h2>{picture}"


def _largest(dataset: Dataset, estimate: Estimate, interval: float) -> str:
    sizes = np.sum(np.abs(estimate.values), axis=1, where=estimate.status == Status.MEASURED)
    figures = "".join(
        f"<figure><figcaption>{escape(_name(dataset, series))}</figcaption>"
        f"{charts.series_chart(Estimate(*(p[series] for p in estimate)), dataset.time.labels)}"
        "</figure>"
        for series in np.argsort(-sizes)[:_LARGEST_SERIES]
    )
    band = f"<span><i class=band></i>{100 * interval:g}% interval</span>"
    legend = _legend(("line", "filled", "suspect"), band)
    return f"<h2>The largest series, around their gaps{legend}</h2><div class=pair>{figures}</div>"


def _errors(accuracy: Accuracy | None) -> str:
    if accuracy is None:
        return "<section><h2>Error to expect</h2><p>Too little data to measure.</p></section>"
    bands = [
        (f"{charts.short(b.low)} to {charts.short(b.high)}", b.cells, b.l1, b.interpolation_l1)
        for b in accuracy.by_size
    ]
    bands.append(("all", accuracy.trial_cells, accuracy.expected.l1, accuracy.interpolation.l1))
    rows = [(size, f"{n:,}", _bar(ours, "filled"), _bar(x, "line")) for size, n, ours, x in bands]
    return (
        "<section><h2>Error by size of value</h2>"
        + _table(("true value", "trial cells", "netmend", "interpolation"), rows)
        + "<p>Measured cells were hidden in the shapes of the real gaps, then filled. "
        "The error is the sum of the absolute errors over the sum of the true values.</p></section>"
    )


def _bar(error: float, kind: str) -> str:
    if not np.isfinite(error):
        return "not defined"
    return f'{error:.1%}<i class="bar {kind}" style="width:{100 * min(error, 1):.0f}%"></i>'


def _suspects(dataset: Dataset, estimate: Estimate) -> str:
    series, slots = np.nonzero(estimate.status == Status.SUSPECT)
    if not len(series):
        return "<section><h2>Suspects</h2><p>No measurement looks suspect.</p></section>"
    values = estimate.values[series, slots]
    rows = [
        (
            escape(str(dataset.time.labels[int(slots[i])])),
            escape(_name(dataset, series[i])),
            charts.short(values[i]),
            _usual(estimate, series[i]),
        )
        for i in np.argsort(-np.abs(values))[:_LISTED]
    ]
    shown = f" These are the largest {_LISTED} of {len(series):,}." if len(series) > _LISTED else ""
    return (
        f"<section><h2>Suspects</h2>{_table(('time', 'series', 'value', 'median'), rows)}<p>Far "
        f"from what was expected, and returned as they were given.{shown}</p></section>"
    )


def _usual(estimate: Estimate, series: int) -> str:
    measured = estimate.values[series, estimate.status[series] == Status.MEASURED]
    return charts.short(np.median(measured)) if len(measured) else ""


def _name(dataset: Dataset, series: int) -> str:
    labels = dataset.series_labels(series)
    pair = len(labels) == 2 and set(dataset.modes[0].labels) == set(dataset.modes[1].labels)
    return (" → " if pair else " · ").join(labels)[:120] or "all"


def _legend(kinds: Iterable[str], more: str = "") -> str:
    keys = (f"<span><i class={k}></i>{'measured' if k == 'line' else k}</span>" for k in kinds)
    return f"<small>{''.join(keys)}{more}</small>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    return f"<table><tr>{''.join(f'<th>{name}' for name in header)}{body}</table>"
