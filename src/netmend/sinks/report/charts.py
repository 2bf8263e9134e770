"""The report's pictures, as inline SVG whose size does not grow with the data."""

import base64
import struct
import zlib
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from netmend.models.result import Estimate
from netmend.status import Status

# In the order of `Status`; style.css has the same colours.
_COLOURS = np.array(
    [(214, 226, 238), (200, 30, 60), (232, 119, 34), (124, 77, 170), (255, 255, 255)], np.float32
)
_MAP_ROWS, _MAP_COLUMNS = 400, 1000
_WINDOW = 288


def short(number: float) -> str:
    """Three digits and an SI prefix."""
    if not np.isfinite(number):
        return "∞"
    number = float(f"{number:.3g}")
    for size, prefix in ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(number) < 1e18:
            return f"{number / size:.3g}{prefix}"
    return f"{number:.3g}"


def gap_map(status: np.ndarray, names: Mapping[int, str], times: Any) -> str:
    """Series down, time across. A pixel that stands for several cells mixes their colours."""
    left, width, height = 170, 930, min(max(8 * len(status), 60), 220)
    image = base64.b64encode(_png(_mixed_colours(status))).decode()
    parts = [
        f'<image x="{left}" width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="data:image/png;base64,{image}"/>',
        f'<rect class="frame" x="{left}" width="{width}" height="{height}"/>',
        _time_labels(times, 0, status.shape[1], left, width, height + 16, 5),
    ]
    for series, name in list(names.items())[:: 1 if height >= 12 * len(names) else 2]:
        y = (series + 0.5) / len(status) * height + 4
        parts.append(_text(left - 6, y, name if len(name) < 28 else name[:26] + "…", "end"))
    return _svg(left + width, height + 22, "Status of each cell", parts)


def series_chart(series: Estimate, times: Any) -> str:
    """One series, over the stretch that has the most fills beside measurements."""
    first = _busiest_window(series.status)
    values, lower, upper, status = (part[first : first + _WINDOW] for part in series)
    left, width, height = 44, 496, 110
    fills = (status == Status.FILLED) | (status == Status.UNSUPPORTED)
    # Suspects and very wide intervals are cut off, or they would flatten the rest.
    shown = np.append(values[(status == Status.MEASURED) | fills], 0)
    low, high = shown.min(), min(np.append(upper[fills], shown).max(), 1.5 * shown.max())
    unit = 2 * 10 ** np.floor(np.log10((high - low) / 4 or 1))
    low, high = unit * np.floor(low / unit), unit * (np.floor(high / unit) + 1)
    x = left + (np.arange(len(values)) + 0.5) * width / len(values)

    def y(numbers: np.ndarray) -> np.ndarray:
        return height * (1 - np.clip((numbers - low) / (high - low), 0, 1))

    joined = np.convolve(fills, [1, 1, 1])[1:-1].astype(bool) & (
        fills | (status == Status.MEASURED)
    )
    parts = []
    for level in np.linspace(low, high, 3):
        at = float(y(level))
        parts.append(f'<path class="grid" d="M{left},{at:.1f}h{width}"/>')
        parts.append(_text(left - 6, at + 4, short(level), "end"))
    band = "".join(
        _line(np.r_[x[run], x[run][::-1]], y(np.r_[upper[run], lower[run][::-1]])) + "z"
        for run in _runs(joined)
    )
    parts.append(f'<path class="band" d="{band}"/>')
    for kind, cells in (("filled", joined), ("line", status == Status.MEASURED)):
        path = "".join(_line(x[run], y(values[run])) + "h0" for run in _runs(cells))
        parts.append(f'<path class="{kind}" d="{path}"/>')
    for slot in np.flatnonzero(status == Status.SUSPECT):
        parts.append(f'<circle cx="{x[slot]:.1f}" cy="{y(values[slot]):.1f}" r="3"/>')
    parts.append(_time_labels(times, first, len(values), left, width, height + 16, 3))
    return _svg(left + width, height + 22, "Measured and filled values", parts)


def _busiest_window(status: np.ndarray) -> int:
    """The middle one of the windows that best mix fills with measurements."""
    if len(status) <= _WINDOW:
        return 0
    totals = (np.append(0, np.cumsum(status == kind)) for kind in (Status.FILLED, Status.MEASURED))
    filled, measured = (total[_WINDOW:] - total[:-_WINDOW] for total in totals)
    mix = (filled + 0.01) * measured
    good = np.flatnonzero(mix >= 0.9 * mix.max())
    return int(good[len(good) // 2])


def _mixed_colours(status: np.ndarray) -> np.ndarray:
    rows, columns = (
        np.linspace(0, length, min(length, most), endpoint=False).astype(int)
        for length, most in zip(status.shape, (_MAP_ROWS, _MAP_COLUMNS), strict=True)
    )
    counts = np.stack(
        [
            np.add.reduceat(np.add.reduceat(status == kind, columns, 1, np.int32), rows, 0)
            for kind in Status
        ],
        axis=-1,
    )
    # The square root keeps a few cells among many in sight.
    weights = np.sqrt(counts)
    return (weights @ _COLOURS / weights.sum(axis=-1, keepdims=True)).round().astype(np.uint8)


def _png(pixels: np.ndarray) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, _ = pixels.shape
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0))).tobytes()
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(header)
        + chunk(b"IDAT" + zlib.compress(lines))
        + chunk(b"IEND")
    )


def _runs(cells: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(cells, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def _line(x: np.ndarray, y: np.ndarray) -> str:
    return "M" + "L".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))


def _time_labels(times: Any, first: int, slots: int, left: int, width: int, y: int, n: int) -> str:
    labels = []
    for share in np.linspace(0, 1, min(n, slots)):
        anchor = "start" if share == 0 else "end" if share == 1 else "middle"
        time = str(times[first + round(share * (slots - 1))])
        labels.append(_text(left + share * width, y, time[:25], anchor))
    return "".join(labels)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(width: int, height: int, label: str, parts: list[str]) -> str:
    box = f"0 -6 {width + 2} {height + 6}"
    return f'<svg viewBox="{box}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
