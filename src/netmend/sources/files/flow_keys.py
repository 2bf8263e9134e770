"""The origin and destination of each flow: AS numbers, prefixes or routers."""

import ipaddress
import re

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.sources.files.flow_dialects import Dialect

_SIDES = {"origin": "src", "destination": "dst"}
_PREFIX = r"(?:prefix)?(?:/?(\d+)(?:,/?(\d+))?)?"


def flow_keys(flows: pl.DataFrame, dialect: Dialect, by: str | None) -> tuple[pl.DataFrame, str]:
    """The key columns, and words for what they hold."""
    kind = (by or _finest_useful(flows)).lower()
    if prefix := re.fullmatch(_PREFIX, kind):
        lengths = {4: int(prefix[1] or 24), 6: int(prefix[2] or 48)}
        keys = {
            key: _prefixes(flows, side, lengths, bool(prefix[1])) for key, side in _SIDES.items()
        }
        own = not prefix[1] and not _has(flows, "address")
        kind, words = (
            "address",
            "prefix" if own else f"/{lengths[4]} prefix (/{lengths[6]} for IPv6)",
        )
    elif kind in ("as", "router"):
        keys = {key: labels(flows, f"{side}_{kind}") for key, side in _SIDES.items()}
        words = "AS" if kind == "as" else kind
    else:
        raise NetmendError(f"--flows-by takes as, router, prefix or a length like /16, not {by!r}")
    if not (found := {key: column for key, column in keys.items() if column is not None}):
        wanted = [name for side in _SIDES.values() for name in dialect.columns[f"{side}_{kind}"]]
        raise NetmendError(f"the flows have no column {listed(wanted)}; choose another --flows-by")
    return pl.DataFrame(found), words


def labels(flows: pl.DataFrame, field: str) -> pl.Series | None:
    if field not in flows:
        return None
    return flows[field].cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")


def _has(flows: pl.DataFrame, kind: str) -> bool:
    return any(f"{side}_{kind}" in flows for side in _SIDES.values())


def _finest_useful(flows: pl.DataFrame) -> str:
    systems = (labels(flows, f"{side}_as") for side in _SIDES.values())
    if any(own is not None and set(own.unique()) - {"0", ""} for own in systems):
        return "as"
    return "prefix" if _has(flows, "address") or _has(flows, "network") else "router"


def _prefixes(
    flows: pl.DataFrame, side: str, lengths: dict[int, int], asked: bool
) -> pl.Series | None:
    """Addresses are cut to `lengths`. A collector's own prefixes are, only if that was `asked`."""
    if (texts := labels(flows, f"{side}_address")) is None:
        if (texts := labels(flows, f"{side}_network")) is None:
            return None
        if (masks := labels(flows, f"{side}_mask")) is not None:
            texts = (texts + "/" + masks).str.strip_suffix("/")
        if not asked:
            return texts

    def network(text: str) -> str:
        address, _, mask = text.partition("/")
        length = min(lengths[6 if ":" in text else 4], int(mask or 128))
        return str(ipaddress.ip_network((address, length), strict=False)) if text else "none"

    try:
        return texts.replace_strict({text: network(text) for text in texts.unique()})
    except ValueError as error:
        raise NetmendError(f"cannot bin by prefix: {error}; for nfdump, add -6") from error
