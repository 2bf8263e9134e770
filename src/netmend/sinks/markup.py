"""HTML for the report and for notebooks, in which text is escaped unless it is marked `Html`."""

import math
from collections.abc import Iterable, Sequence
from html import escape

_PREFIXES = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


class Html(str):
    """Markup that `tag` and `joined` made."""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for the attribute `class`, and `data_row` for `data-row`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    rest = "" if name in ("img", "input", "meta") else f"{joined(children)}</{name}>"
    return Html(f"<{name}{listed}>{rest}")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", name) for name in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", *body))


def for_notebook(*parts: object) -> str:
    """Each part is markup, or the text of a paragraph."""
    blocks = (part if isinstance(part, Html) else tag("p", part) for part in parts)
    # Without these classes, a notebook would typeset whatever lies between two dollar signs.
    return str(tag("div", *blocks, class_="tex2jax_ignore mathjax_ignore"))


def short(number: float, unit: str | None = None, digits: int = 3) -> str:
    """A number with an SI prefix, such as "1.2G" or "1.2 Gbit/s"."""
    if not math.isfinite(number):
        return "–" if math.isnan(number) else "∞"
    number = float(f"{number:.{digits}g}")
    size, prefix = next((p for p in _PREFIXES if p[0] <= abs(number) < 1e18), (1, ""))
    space = " " if unit and not unit.startswith("/") else ""
    return f"{number / size:.{digits}g}{space}{prefix}{unit or ''}"
