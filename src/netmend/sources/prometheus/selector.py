"""Only a series selector is taken. For any other expression, the error says what to use."""

import re
import shlex

from netmend.errors import NetmendError

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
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
        raise NetmendError("name the series with --query, as in --query 'ifHCInOctets{job=\"a\"}'")
    if re.fullmatch(_SELECTOR, query := query.strip()):
        return query
    if re.search(r"""["'`{}]""", re.sub(rf"{_MATCHERS}|{_STRING}", "", query)):
        raise NetmendError(f"the selector {query!r} has a quote or brace with no partner")
    found = re.findall(rf"{_NO_SELECTOR}|({_SELECTOR})", query, re.IGNORECASE)
    if not (selectors := list(dict.fromkeys(filter(None, found)))):
        raise NetmendError(f"{query!r} selects no series; give a metric's name, with any matchers")
    uses = (shlex.join(["--query", selector, *_flags(query)]) for selector in selectors)
    raise NetmendError(
        "only a series selector can be filled, since expressions turn gaps into false "
        f"measurements; use {', and in another run '.join(uses)}"
    )


def _flags(query: str) -> list[str]:
    """The flags that do after the fill what the expression does before it."""
    code, flags = re.sub(_STRING, "", query), []
    if re.search(r"\b(i?rate|increase)\s*\(", code):
        flags.append("--counter")
    if re.search(r"\bsum\b", code, re.IGNORECASE):
        kept = re.search(r"\b(by|without)\s*\(([^)]*)\)", code, re.IGNORECASE)
        labels = re.sub(r"\s", "", kept[2]) if kept else ""
        flags += ["--sum-by", "LABELS_TO_KEEP" if kept and kept[1].lower() != "by" else labels]
    return flags
