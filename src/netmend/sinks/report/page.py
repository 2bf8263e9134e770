"""The page: its sections, and the data and script of its charts. It loads nothing."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from netmend.models.result import Estimate
from netmend.sinks.axes import wall_ticks
from netmend.sinks.markup import Html, joined, tag
from netmend.sinks.report import sections
from netmend.sinks.report.contents import Contents
from netmend.sinks.report.packing import LEVELS, packed
from netmend.sinks.report.ranking import Ranking
from netmend.slots.dataset import TimeAxis
from netmend.storage import PathLike, atomic_path

PAGE_BYTES = 8_000_000  # The charts share what the sections leave of this.
LEAST_CHART_BYTES = 300
# Nothing may load, and only the page's own script may run.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'"


def write_report(contents: Contents, ranking: Ranking | None, title: str, path: PathLike) -> None:
    page = render(contents, ranking, title)
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def render(contents: Contents, ranking: Ranking | None, title: str) -> str:
    title = title or "netmend report"
    body = tag("main", tag("h1", title), *sections.all_of(contents, ranking))
    data = _data(contents, ranking, PAGE_BYTES - len(body.encode(errors="replace")))
    script = "".join(map(_asset, ("axes.js", "chart.js", "finder.js")))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY.format(digest)),
        tag("title", title),
        tag("style", Html(_asset("style.css"))),
    ]
    scripts = [
        tag("script", Html(data.replace("<", "\\u003c")), type="application/json", id="data"),
        tag("script", Html(script)),
    ]
    return f'<!doctype html><html lang="en">{joined([*head, body, *scripts])}</html>\n'


def _asset(name: str) -> str:
    return files("netmend.sinks.report").joinpath(name).read_text("utf-8")


def _data(contents: Contents, ranking: Ranking | None, room: int) -> str:
    columns = contents.mended.estimates
    data = {
        "time": _time(contents.mended.dataset.time),
        "levels": LEVELS,
        "columns": [{"name": n, "unit": contents.summary.columns[n].unit or ""} for n in columns],
        "names": [contents.names[row] for row in contents.rows],
        "bySize": np.searchsorted(contents.rows, contents.by_size).tolist(),
    }
    share = (room - len(json.dumps(data))) // (len(contents.rows) * len(columns))
    allowance = max(share * 3 // 4 - 6, LEAST_CHART_BYTES)
    data["charts"] = [list(_charts(contents, ranking, row, allowance)) for row in contents.rows]
    return json.dumps(data, separators=(",", ":"))


def _charts(contents: Contents, ranking: Ranking | None, row: int, allowance: int) -> Iterator[str]:
    for name, estimate in contents.mended.estimates.items():
        relatives = contents.summary.columns[name].relatives.get(contents.names[row], [])
        facts: dict[str, Any] = {"relatives": relatives}
        if ranking is not None and (mark := ranking.mark(row, name)) is not None:
            facts["percentile"] = mark
        series = Estimate(*(np.asarray(part[row]) for part in estimate))
        yield base64.b64encode(packed(series, facts, allowance)).decode()


def _time(time: TimeAxis) -> dict[str, Any]:
    """In milliseconds, or the input's own numbers. Each piece is a slot and its time, and the slots
    after it are a step apart."""
    ticks, zone = wall_ticks(time)
    firsts = np.append(0, np.flatnonzero(np.diff(ticks) != time.step) + 1)
    unit = 1e3 if time.clock else 1e6
    return {
        "clock": time.clock,
        "zone": zone,
        "slots": len(ticks),
        "step": time.step / unit,
        "pieces": list(zip(firsts.tolist(), (ticks[firsts] / unit).tolist(), strict=True)),
    }
