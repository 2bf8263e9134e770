"""Requests to the HTTP API: time limits, retries, and one clear line for a failure."""

import json
import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from netmend.errors import NetmendError, check_non_negative, check_whole, require
from netmend.sources.prometheus.credentials import SIGN_IN, Headers, authorization, extra_headers
from netmend.storage import PathLike

MAX_ANSWER_BYTES = 256 * 2**20
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0  # Seconds between tries; each pause doubles.
_BUSY = (408, 429, 499, 500, 502, 503, 504)
# How Prometheus, VictoriaMetrics and Mimir say that a query is past one of their limits.
_TOO_MUCH = re.compile(
    r"too many samples|-search\.max\w*(Samples|[Ss]eries|Memory)|not enough memory"
    r"|err-mimir-max-|larger than (the )?max"
)

Hook = Callable[[dict[str, Any]], Any] | None


class Unavailable(NetmendError):
    """The server is down or busy, so the same request may succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooMuch(NetmendError):
    """The answer is too large, so a shorter range or fewer series may succeed."""


@dataclass(frozen=True)
class Client:
    """Each request reads the secrets afresh, so that a rotated one is picked up."""

    url: str
    token_file: PathLike | None = None
    user: str | None = None
    password_file: PathLike | None = None
    ca_file: PathLike | None = None
    timeout: float = 60
    retries: int = 3
    header: Headers = field(default=(), repr=False)

    def __post_init__(self) -> None:
        _check_url(self.url)
        check_non_negative("timeout", self.timeout)
        check_whole("retries", self.retries, least=0)
        if self.timeout == 0:
            raise NetmendError("timeout must be above 0 seconds")
        if self.user is None and self.password_file is not None:
            raise NetmendError("--password-file needs --user")
        if self.user is not None and self.token_file is not None:
            raise NetmendError("give --token-file or --user, not both")

    def get(self, endpoint: str, parameters: dict[str, str], hook: Hook = None) -> Any:
        """The `data` of a whole answer. `hook` sees each JSON object as it is parsed."""
        for attempt in range(self.retries):
            try:
                return self._try(endpoint, parameters, hook)
            except Unavailable as error:
                time.sleep(min(max(FIRST_PAUSE * 2**attempt, error.retry_after), LONGEST_PAUSE))
        return self._try(endpoint, parameters, hook)

    def _try(self, endpoint: str, parameters: dict[str, str], hook: Hook) -> Any:
        headers, secrets = self._credentials()
        if self._is_local:
            headers["accept-encoding"] = "identity"  # Compressing costs more than the query.

        def quoted(text: object) -> str:
            """Another program's words, which may echo the request, as one short line."""
            line = str(text)
            for secret in sorted(secrets, key=len, reverse=True):
                line = line.replace(secret, "***")
            return "".join(c if c.isprintable() else " " for c in line[:300])

        httpx = require("httpx", "prometheus")
        url = f"{self.url.rstrip('/')}/api/v1/{endpoint}"
        deadline = time.monotonic() + self.timeout
        try:
            # A client of its own, since a kept connection would not outlast a step anyway.
            with (
                httpx.Client(verify=self._trust, trust_env=not self._is_local) as http,
                http.stream(
                    "GET", url, params=parameters, headers=headers, timeout=self.timeout
                ) as response,
            ):
                body = self._read(response, deadline)
        except httpx.TimeoutException:
            raise self._too_slow() from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise NetmendError(
                    f"cannot trust {self.url}: {quoted(error)}; name its authority with --ca-file"
                ) from None
            raise Unavailable(
                f"cannot reach {self.url}: {quoted(error)}; check the address, and that "
                "Prometheus is running"
            ) from None
        return self._data(response, _parsed(body, hook), quoted)

    def _read(self, response: Any, deadline: float) -> bytearray:
        body = bytearray()
        for piece in response.iter_bytes():
            body += piece
            if len(body) > MAX_ANSWER_BYTES:
                raise TooMuch(
                    f"an answer from {self.url} is past the limit of "
                    f"{MAX_ANSWER_BYTES // 2**20} MB; narrow the selector"
                )
            if time.monotonic() > deadline:
                raise self._too_slow()
        return body

    def _too_slow(self) -> Unavailable:
        return Unavailable(f"{self.url} did not answer in {self.timeout:g} s; raise --timeout")

    def _data(self, response: Any, answer: dict[str, Any], quoted: Callable[[Any], str]) -> Any:
        code = response.status_code
        said = f"{self.url} answered {code} {quoted(response.reason_phrase)}".rstrip()
        if code in (401, 403):
            signed = "authorization" in response.request.headers
            remedy = "check the token or password" if signed else SIGN_IN
            raise NetmendError(f"{said}; {remedy}; a tenant is named with --header")
        if 300 <= code < 400:
            target = quoted(response.headers.get("location", "").partition("?")[0])
            raise NetmendError(
                f"{said}, to {target}; redirects are not followed, so give the API's own address"
            )
        if answer.get("status") == "success" and code == 200 and "data" in answer:
            if answer.get("warnings") or answer.get("isPartial"):
                cause = quoted(answer.get("warnings") or "no cause given")
                raise Unavailable(
                    f"{self.url} gave a partial answer ({cause}), whose holes would be taken for "
                    "gaps; try again once it is healthy"
                )
            return answer["data"]
        reason = answer.get("error")
        kind = quoted(response.headers.get("content-type", "an empty body").partition(";")[0])
        said += f": {quoted(reason)}" if reason else f" with {kind}, not the API's JSON"
        if code == 413 or _TOO_MUCH.search(str(reason)):
            raise TooMuch(f"{said}; narrow the selector, or raise the server's limit")
        if code in _BUSY:
            wait = response.headers.get("retry-after", "")
            raise Unavailable(f"{said}; try again later", float(wait) if wait.isdecimal() else 0)
        raise NetmendError(f"{said}; check {'the selector' if reason else 'the address and path'}")

    def _credentials(self) -> tuple[dict[str, str], list[str]]:
        """The request's headers, and the texts that no message may show."""
        headers, hidden = extra_headers(self.header)
        signed, secrets = authorization(self.token_file, self.user, self.password_file)
        if signed is not None:
            if "authorization" in headers:
                raise NetmendError("an Authorization --header leaves no room for a token or --user")
            headers["authorization"] = signed
        return headers, hidden + secrets

    @property
    def _is_local(self) -> bool:
        """This machine is never reached through the environment's proxy."""
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise NetmendError(
                f"cannot read certificates from {self.ca_file}: {error.strerror or error}"
            ) from error


def _check_url(url: str) -> None:
    """The address is not repeated, since a wrong one may hold a secret."""
    if "@" in str(url) or "?" in str(url) or "#" in str(url):
        raise NetmendError(f"the address must hold no password or query; {SIGN_IN}")
    try:
        parts = urlsplit(str(url))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise NetmendError("give the server's address in a form like http://localhost:9090")


def _parsed(body: bytearray, hook: Hook) -> dict[str, Any]:
    """Empty for what is not the API's JSON, such as a proxy's page."""
    try:
        answer = json.loads(body, object_hook=hook)
    except (ValueError, TypeError):
        return {}
    return answer if isinstance(answer, dict) else {}
