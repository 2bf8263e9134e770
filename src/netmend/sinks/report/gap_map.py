"""The picture of where the gaps are: series down, time across, in a PNG of bounded size."""

import base64
import struct
import zlib

import numpy as np

from netmend.sinks.choice import in_parts
from netmend.sinks.markup import Html, tag
from netmend.status import Status

# In the order of `Status`; style.css has the same colours.
_COLOURS = np.array(
    [(214, 226, 238), (200, 30, 60), (232, 119, 34), (124, 77, 170), (255, 255, 255)], np.float32
)
MOST_ROWS, MOST_COLUMNS = 200, 1000
LABEL_HEIGHT = 20


def gap_map(status: np.ndarray, rows: np.ndarray, names: list[str], most_rows: int) -> Html:
    """The map of `rows`, with as many of their `names` beside it as there is room for."""
    height = min(LABEL_HEIGHT * len(rows), MOST_ROWS)
    stride = -(-LABEL_HEIGHT * len(rows) // height)
    labels = (
        tag("span", names[rows[n]], style=f"top:{(n + 0.5) / len(rows):.2%}")
        for n in range(stride // 2, len(rows), stride)
    )
    png = base64.b64encode(_png(mixed_colours(status, rows, most_rows))).decode()
    image = tag("img", src=f"data:image/png;base64,{png}", alt="Status of each cell", height=height)
    return tag("div", tag("div", *labels), image, tag("svg", height=24), class_="map")


def mixed_colours(status: np.ndarray, rows: np.ndarray, most_rows: int) -> np.ndarray:
    """A pixel that stands for several cells mixes their colours."""
    slots = status.shape[1]
    width = min(slots, MOST_COLUMNS)
    column = np.arange(slots) * width // slots * len(Status)
    groups = np.array_split(rows, min(len(rows), most_rows))
    counts = np.zeros((len(groups), width * len(Status)))
    for line, group in zip(counts, groups, strict=True):
        for part in in_parts(group, slots):
            line += np.bincount((column + status[part]).ravel(), minlength=len(line))
    # The square root keeps a few cells among many in sight.
    weights = np.sqrt(counts).reshape(len(groups), width, -1)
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
