"""What each collector calls the fields of a flow record."""

import re
from typing import NamedTuple

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE, LINE

# A field comes from the first of its columns that a record has, such as IPv4's or else IPv6's.
_COUNTS = {"bytes": "bytes", "packets": "packets"}
_NFDUMP_OLD = {
    "start": "ts",
    "end": "te",
    "duration": "td",
    "bytes": "ibyt",
    "packets": "ipkt",
    "src_address": "sa",
    "dst_address": "da",
    "src_as": "sas",
    "dst_as": "das",
    "src_router": "ra",
    "dst_router": "nh",
}
_NFDUMP = _COUNTS | {
    "start": "firstSeen",
    "end": "lastSeen",
    "duration": "duration",
    "src_address": "srcAddr",
    "dst_address": "dstAddr",
    "src_as": "srcAS",
    "dst_as": "dstAS",
    "src_router": "routerIP",
    "dst_router": "nextIP",
}
_NFDUMP_JSON = {
    "start": "first t_first",
    "end": "last t_last",
    "bytes": "in_bytes",
    "packets": "in_packets",
    "src_address": "src4_addr src6_addr",
    "dst_address": "dst4_addr dst6_addr",
    "src_as": "src_as",
    "dst_as": "dst_as",
    "src_router": "ip4_router ip6_router",
    "dst_router": "ip4_next_hop ip6_next_hop",
}
_PMACCT = _COUNTS | {
    "start": "stamp_inserted timestamp_start",
    "bin": "stamp_inserted",
    "src_address": "ip_src",
    "dst_address": "ip_dst",
    "src_network": "net_src",
    "dst_network": "net_dst",
    "src_mask": "mask_src",
    "dst_mask": "mask_dst",
    "src_as": "as_src",
    "dst_as": "as_dst",
    "src_router": "peer_ip_src",
    "dst_router": "peer_ip_dst",
    "sampling_rate": "sampling_rate",
    "interface": "iface_in",
}
_GOFLOW = _COUNTS | {
    "start": "time_flow_start_ns",
    "end": "time_flow_end_ns",
    "src_address": "src_addr",
    "dst_address": "dst_addr",
    "src_as": "src_as",
    "dst_as": "dst_as",
    "src_router": "sampler_address",
    "dst_router": "next_hop",
    "sampling_rate": "sampling_rate",
    "interface": "in_if",
}
# Each with the fields that give it away. Any table may have a `first` and an `in_bytes`.
_DIALECTS = [
    ("nfdump", _NFDUMP_OLD, "start bytes"),
    ("nfdump", _NFDUMP, "start bytes"),
    ("nfdump", _NFDUMP_JSON, "start bytes src_address"),
    ("pmacct", _PMACCT | {"start": "timestamp_start", "end": "timestamp_end"}, "start end bytes"),
    ("pmacct", _PMACCT, "start bytes"),
    ("goflow2", _GOFLOW, "start bytes"),
]


class Dialect(NamedTuple):
    """`columns` has each field's possible columns. `src_router` is the exporter."""

    collector: str
    columns: dict[str, list[str]]

    def fields(self, table: pl.DataFrame) -> pl.DataFrame:
        """The fields that the table has, under their common names."""
        present = {f: [n for n in names if n in table] for f, names in self.columns.items()}
        if nested := [n for names in present.values() for n in names if table[n].dtype.is_nested()]:
            raise NetmendError(f"the flows' {nested[0]!r} holds lists; export one value a record")
        fields = {field: pl.coalesce(names) for field, names in present.items() if names}
        return table.select(*(name for name in (LINE, FILE) if name in table), **fields)


def find_dialect(table: pl.DataFrame) -> Dialect | None:
    """Names count in any letter case and spacing, since a spreadsheet may have tidied them."""
    names = {_plain(name): name for name in table.columns}
    for collector, fields, needed in _DIALECTS:
        columns = {
            field: [names.get(_plain(name), name) for name in own.split()]
            for field, own in fields.items()
        }
        found = {field for field, own in columns.items() if any(_plain(n) in names for n in own)}
        if found >= set(needed.split()) and any(f.startswith(("src_", "dst_")) for f in found):
            return Dialect(collector, columns)
    return None


def _plain(name: str) -> str:
    return re.sub(r"[ _]", "", name.lower())
