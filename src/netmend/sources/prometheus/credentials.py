"""The headers that sign a request in, and the texts in them that no message may show."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from netmend.errors import NetmendError
from netmend.storage import PathLike

TOKEN_VARIABLE = "NETMEND_PROMETHEUS_TOKEN"
PASSWORD_VARIABLE = "NETMEND_PROMETHEUS_PASSWORD"
SIGN_IN = f"give --token-file or set {TOKEN_VARIABLE}, or give --user and --password-file"
_HEADER = r"([-!#$%&'*+.^`|~\w]+): *([!-~][ -~]*?) *"

Headers = str | Sequence[str] | Mapping[str, str]


def authorization(
    token_file: PathLike | None, user: str | None, password_file: PathLike | None
) -> tuple[str | None, list[str]]:
    """The Authorization header's value, if there is one, and the secrets in it."""
    if user is not None:
        if (password := _secret(password_file, PASSWORD_VARIABLE)) is None:
            raise NetmendError(f"--user needs --password-file, or {PASSWORD_VARIABLE} set")
        pair = b64encode(f"{user}:{password}".encode()).decode()
        return f"Basic {pair}", [pair, password]
    if (token := _secret(token_file, TOKEN_VARIABLE)) is None:
        return None, []
    if not (token.isascii() and token.isprintable()):
        raise NetmendError("the token must be one line of ASCII text")
    return f"Bearer {token}", [token]


def extra_headers(given: Headers) -> tuple[dict[str, str], list[str]]:
    """The user's own headers by lower-case name, and their values, whole and in parts."""
    headers: dict[str, str] = {}
    for line in _lines(given):
        if not (found := re.fullmatch(_HEADER, line, re.ASCII)):
            raise NetmendError("--header takes one line of ASCII text like 'X-Scope-OrgID: team'")
        if (name := found[1].lower()) in headers:
            raise NetmendError(f"--header gives {found[1]} twice; give it once")
        headers[name] = found[2]
    # A server may echo only a token, or one tenant of several.
    parts = [part for value in headers.values() for part in re.findall(r"[^ |,;]{4,}", value)]
    return headers, [*headers.values(), *parts]


def _lines(given: Headers) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}: {value}" for name, value in given.items()]
    lines = []
    for text in map(str, given if isinstance(given, list | tuple) else [given]):
        lines += _read(text[1:], "header").splitlines() if text.startswith("@") else [text]
    return lines


def _secret(file: PathLike | None, variable: str) -> str | None:
    if file is None:
        return os.environ.get(variable, "").strip() or None
    return _read(file, "token or password")


def _read(file: PathLike, kind: str) -> str:
    """The file's name stays out of messages, in case the secret itself was given in its place."""
    try:
        secret = Path(file).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise NetmendError(f"cannot read the {kind} file: {cause}") from None
    if not secret:
        raise NetmendError(f"the {kind} file is empty")
    return secret
