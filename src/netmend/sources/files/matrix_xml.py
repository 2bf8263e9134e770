"""TOTEM and SNDlib XML: one traffic matrix to a file."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE
from netmend.parsing.options import listed
from netmend.sources.files.guards import refusing_damage
from netmend.sources.files.paths import RawFile

_SCHEMA = dict.fromkeys(("origin", "destination", "value"), pl.String)
_STAMP = r"(\d{4})-?(\d\d)-?(\d\d)[-T_ ]?(\d\d)[-:]?(\d\d)(?::(\d\d))?"


class Matrix(NamedTuple):
    time: str
    step: str
    unit: str
    demands: list[tuple[str | None, str | None, str | None]]


def read_all(sources: Iterable[RawFile]) -> tuple[pl.DataFrame, str, str | None]:
    """The long table, a note of its unit, and the step if the files state one."""
    parts, silent, units, steps = [], [], set(), set()
    for source in sources:
        time, step, unit, demands = _read(source)
        steps.add(step.strip())
        units |= {unit.strip()} - {""}
        place = [pl.lit(time).alias("time"), pl.lit(source.name).alias(FILE)]
        if demands:
            parts.append(pl.DataFrame(demands, _SCHEMA, orient="row").with_columns(place))
        else:
            silent.append(place)
    if not parts:
        raise NetmendError("the XML holds no demands; pass the whole folder of matrices")
    if len(units) > 1:
        raise NetmendError(f"the files mix the units {listed(sorted(units))}; fill each set alone")
    # A file with no demands still stands for its slot.
    blank = parts[0].head(1).with_columns(value=pl.lit(None, pl.String))
    table = pl.concat([*parts, *(blank.with_columns(place) for place in silent)])
    note = f"traffic matrices in {units.pop() if units else 'no stated unit'}"
    return table.select("time", *_SCHEMA, FILE), note, _stated(steps)


def _stated(steps: set[str]) -> str | None:
    """Months and years, which SNDlib also has, are no fixed length."""
    return min(steps) if len(steps) == 1 and re.fullmatch(r"\d+(min|h|day)?", min(steps)) else None


def _read(source: RawFile) -> Matrix:
    with refusing_damage(source.name, "well-formed XML"):
        root = ElementTree.fromstring(source.data)
    reader = {"TrafficMatrixFile": _totem, "network": _sndlib}.get(root.tag.rpartition("}")[2])
    if reader is None:
        raise NetmendError(f"{source.name} is no TOTEM or SNDlib matrix, nor rrdtool's XML")
    matrix = reader(root)
    found = re.search(_STAMP, matrix.time) or re.search(_STAMP, PurePath(source.name).name)
    if not found:
        raise NetmendError(f"{source.name} states no time; name it like TM-2004-03-01-0005.xml")
    return matrix._replace(time="{}-{}-{}T{}:{}:{}".format(*found.groups("00")))


def _totem(root: Element) -> Matrix:
    unit = root.find("info/units/unit[@type='bandwidth']")
    demands = [
        (origin.get("id"), target.get("id"), target.text)
        for origin in root.iterfind("IntraTM/src")
        for target in origin.iterfind("dst")
    ]
    time, step = root.findtext("info/date", ""), root.findtext("info/duration", "")
    return Matrix(time, step, "" if unit is None else unit.get("value", ""), demands)


def _sndlib(root: Element) -> Matrix:
    space = root.tag.removesuffix("network")
    source, target, value = (space + tag for tag in ("source", "target", "demandValue"))
    demands = [
        (demand.findtext(source), demand.findtext(target), demand.findtext(value))
        for demand in root.iter(space + "demand")
    ]
    time, step, unit = (
        root.findtext(f"{space}meta/{space}{tag}", "") for tag in ("time", "granularity", "unit")
    )
    return Matrix(time, step, unit, demands)
