"""Only a series selector is taken. For any other expression, the error says what to use."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

from netmend.errors import NetmendError
from netmend.wording import option

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
_NAME = r"(?:[^\W\d]|:)[\w:.]*"
_MATCHERS = rf"""\{{(?:{_STRING}|[^"'`{{}}#])*\}}"""
_SELECTOR = rf"{_NAME}(?:\s*{_MATCHERS})?|{_MATCHERS}"
_GROUPING = r"(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)"
# Whatever in an expression looks like a name and is none is matched first, and passed over.
_NO_SELECTOR = (
    rf"{_STRING}|\[[^\]]*\]|\d[\w.]*|{_GROUPING}|{_NAME}(?=\s*\(|\s+(?:by|without)\s*\()"
    r"|(?:and|or|unless|offset|bool|atan2|group_left|group_right)\b"
)


def checked_selector(query: str) -> str:
    """The server checks the matchers themselves."""
    if not isinstance(query, str) or not query.strip():
        raise NetmendError("name the series with --query, as in 'ifHCInOctets{job=\"a\"}'")
    if re.fullmatch(_SELECTOR, query := query.strip()):
        return _with_name_quoted(query)
    if re.search(r"""["'`{}]""", re.sub(rf"{_MATCHERS}|{_STRING}", "", query)):
        raise NetmendError(f"the selector {query!r} has a quote or brace with no partner")
    found = re.findall(rf"{_NO_SELECTOR}|({_SELECTOR})", query, re.IGNORECASE)
    if not (selectors := list(dict.fromkeys(filter(None, found)))):
        raise NetmendError(f"{query!r} selects no series; give a metric's name, with any matchers")
    uses = (_as_typed({"query": selector} | _options(query)) for selector in selectors)
    raise NetmendError(
        "only a series selector can be filled, since expressions turn gaps into false "
        f"measurements; use {', and in another run '.join(uses)}"
    )


def halves(selector: str, series: Sequence[Mapping[str, str]]) -> list[str]:
    """Two selectors that share out all that this one matches, or none if there is no way to.

    They test one character of one label, which keeps them short however many `series` there are.
    """
    # VictoriaMetrics lets matchers be joined by `or`, and one more would bind only the last.
    if re.search(r"\sor\s", re.sub(_STRING, " ", selector), re.IGNORECASE):
        return []
    counts: dict[tuple[str, int], Counter[str]] = {}
    for labels in (sample := series[:: len(series) // 2000 + 1]):
        for name, value in labels.items():
            for place, character in enumerate(reversed(value)):
                counts.setdefault((name, place), Counter())[character] += 1
    total, best, test = len(sample), 0, ("", "")
    for (name, place), characters in counts.items():
        chosen, size = "", 0
        for character, count in characters.most_common():
            if min(size + count, total - size - count) > size:
                chosen, size = chosen + rf"\x{{{ord(character):x}}}", size + count
        if min(size, total - size) > best:
            best, test = min(size, total - size), (name, f"(?s:.*[{chosen}].{{{place}}})")
    if not best:
        return []
    name = test[0] if re.fullmatch(r"[a-zA-Z_]\w*", test[0], re.ASCII) else _quoted(test[0])
    return [_narrowed(selector, name + sign + _quoted(test[1])) for sign in ("=~", "!~")]


def _narrowed(selector: str, matcher: str) -> str:
    name, _, matchers = selector.partition("{")
    own = matchers.removesuffix("}").strip().removesuffix(",")
    return f"{name}{{{own}{',' * bool(own)}{matcher}}}"


def _with_name_quoted(selector: str) -> str:
    """Prometheus takes a name with a dot, or beyond ASCII, only in quotes."""
    name = selector.partition("{")[0]
    if name.isascii() and "." not in name:
        return selector
    return _narrowed(selector.removeprefix(name), f"__name__={_quoted(name.strip())}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _options(query: str) -> dict[str, object]:
    """The options that do after the fill what the expression does before it."""
    code, options = re.sub(_STRING, "", query), dict[str, object]()
    if re.search(r"\b(i?rate|increase)\s*\(", code):
        options["counter"] = True
    if re.search(r"\bsum\b", code, re.IGNORECASE):
        kept = re.search(r"\b(by|without)\s*\(([^)]*)\)", code, re.IGNORECASE)
        labels = re.findall(r"[^\s,]+", kept[2]) if kept else []
        options["sum_by"] = ["LABELS_TO_KEEP"] if kept and kept[1].lower() != "by" else labels
    return options


def _as_typed(options: dict[str, object]) -> str:
    """As flags in a command, and as keywords in Python."""
    if option("query") == "query":
        return ", ".join(f"{name}={value!r}" for name, value in options.items())
    words = []
    for name, value in options.items():
        text = ",".join(value) if isinstance(value, list) else str(value)
        words += [option(name)] if value is True else [option(name), text]
    return shlex.join(words)
