"""Messages name an option by its flag. Python callers read its keyword in that place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCHES = {"counter", "all-pairs", "extend", "overwrite", "long", "path-key"}
_OTHERWISE = {"--no-counter": "counter=False", "--counters": "counter=", "--scheduler": "client="}
_OTHERWISE |= {"-o": "out=", "--signed": "nonnegative=False", "--no-path-key": "path_key=False"}
_VALUE = r"\d[\w.]*\w|zero|missing|dmy|mean|cp1252|utf-16|[.,](?= if)"
# Quoted text is the user's own, or another program's command.
_FLAG = re.compile(
    rf"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|(?<![^\s(])(--[a-z][a-z-]*|-o\b)(?: ({_VALUE}))?"""
)
_in_command = False


@contextmanager
def in_command() -> Iterator[None]:
    """Within this block, messages keep their flags."""
    global _in_command
    before, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = before


def worded(message: str) -> str:
    return message if _in_command else _FLAG.sub(_as_keyword, message)


def option(keyword: str) -> str:
    """A keyword, as the caller knows it."""
    return f"--{keyword.replace('_', '-')}" if _in_command and keyword.isidentifier() else keyword


def _as_keyword(found: re.Match[str]) -> str:
    flag, value = found.groups()
    if flag is None:
        return found[0]
    keyword = _OTHERWISE.get(flag, flag[2:].replace("-", "_") + "=")
    if flag[2:] in _SWITCHES:
        keyword += "True"
    if value is None or not keyword.endswith("="):
        return keyword + found[0].removeprefix(flag)
    return f'{keyword}"{value}"'
