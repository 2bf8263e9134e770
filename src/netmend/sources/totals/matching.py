"""Which series each total counts: by the keys that they share, by paths, or by a topology."""

import re

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.options import Reading, listed
from netmend.sources.totals.given import Totals
from netmend.sources.totals.labels import Index, Labels, numbers_in, plain_table, shown
from netmend.sources.totals.match import Match
from netmend.sources.totals.routing import by_topology

SHARES = ("share", "fraction", "weight")
SIDES = ("ingress", "egress")


def shared_keys(totals: Labels, data: Labels) -> list[str]:
    """Keys that never vary, such as a scrape's job, tell no series apart."""
    return [key for key in data.keys if totals.find(key) and len(set(data.column(key))) > 1]


def side_of(*titles: str) -> int | None:
    """0 for a router's ingress and 1 for its egress, by the first title that says."""
    for title in titles:
        words = re.findall("[a-z]+", title.casefold())
        if len(sides := [n for n, word in enumerate(SIDES) if word in words]) == 1:
            return sides[0]
    return None


def by_keys(totals: Labels, data: Labels, side: int | None) -> Match:
    """A total with some of the data's keys sums over the others."""
    mine = theirs = shared_keys(totals, data)
    if not mine and len(totals.rows) > 1:
        if side is None or len(data.keys) < 2:
            raise NetmendError(
                f"its keys, {listed(totals.keys)}, are none of the data's, {listed(data.keys)}; "
                "rename the column, put ingress or egress in the name of the file or of its "
                "values, or for link loads give --paths or --topology"
            )
        theirs = [data.keys[side]]
        nodes = Index(data.select(theirs))
        mine = [max(totals.keys, key=lambda key: (nodes.find(totals.select([key])) >= 0).sum())]
    groups = Index(data.select(theirs))
    found = groups.require(
        totals.select(mine), "the label", "the data", "correct the spelling, or leave those out"
    )
    used, merged = np.unique(found, return_inverse=True)
    series = np.flatnonzero(np.isin(groups.codes, used))
    names = [
        ", ".join(map("=".join, zip(theirs, groups.rows[n], strict=True))) or "all series"
        for n in used
    ]
    counted = np.searchsorted(used, groups.codes[series])
    return Match(names, merged, counted, series, np.ones(len(series)))


def by_paths(totals: Labels, data: Labels, table: pl.DataFrame, reading: Reading) -> Match:
    """Each row of `table` names a total, a series that it counts, and perhaps the share."""
    paths = Labels.of_table(table)
    share = next(filter(None, (paths.find(name) for name in SHARES if not data.find(name))), None)
    pair = [key for key in data.keys if paths.find(key)]
    rest = [key for key in paths.keys if key != share and not data.find(key)]
    theirs = mine = [key for key in rest if totals.find(key)]
    if not mine and len(rest) == len(totals.keys):
        mine, theirs = list(totals.keys), rest
    if not pair or not mine:
        raise NetmendError(
            f"the paths have the columns {listed(paths.keys)}; they need the totals' keys, "
            f"{listed(totals.keys)}, the data's, {listed(data.keys)}, all under names of their "
            "own, and perhaps 'share'"
        )
    shares = numbers_in(table, share, reading)
    if (wrong := (shares < 0) | (shares > 1)).any():
        raise NetmendError(f"{locate(table, int(wrong.argmax()))}: a share must lie from 0 to 1")
    labels = Index(label for key in pair for label in data.select([key]))
    for key in pair:
        labels.require(paths.select([key]), f"the paths' {key}", "the data", "correct or delete it")
    links, groups = Index(paths.select(theirs)), Index(data.select(pair))
    remedy = "correct the spelling, or give a link that carries nothing a path with the share 0"
    found = links.require(totals.select(mine), "the total", "the paths", remedy)
    used, merged = np.unique(found, return_inverse=True)
    rows = pl.DataFrame({"link": links.codes, "group": groups.find(paths.select(pair))})
    rows = rows.with_columns(share=shares).filter(pl.col("link").is_in(used.tolist()))
    # Alternative paths that share a link add up, but never to more than the whole.
    rows = rows.group_by("link", "group", maintain_order=True).agg(pl.sum("share").clip(0, 1))
    members = pl.DataFrame({"group": groups.codes}).with_row_index("series")
    rows = rows.join(members, "group", maintain_order="left_right")
    counted = np.searchsorted(used, rows["link"].to_numpy())
    names = [shown(links.rows[n]) for n in used]
    return Match(names, merged, counted, rows["series"].to_numpy(), rows["share"].to_numpy())


def by_labels(
    totals: Labels, data: Labels, side: int | None, given: Totals, routed: Totals, reading: Reading
) -> Match:
    """`routed` has the paths or topology for totals that bring none, and that need them."""
    if given.paths is None and given.topology is None:
        shared = shared_keys(totals, data)
        sums = 0 < len(shared) < len(shared_keys(data, data))
        if sums and routed.paths is not None:
            paths = Labels.of_table(plain_table(routed.paths, "--paths", reading))
            sums = not any(totals.find(key) and not data.find(key) for key in paths.keys)
        if not (sums or side is not None or not totals.keys):
            given = routed
    if given.paths is not None:
        return by_paths(totals, data, plain_table(given.paths, "--paths", reading), reading)
    if given.topology is not None:
        table = plain_table(given.topology, "--topology", reading)
        return by_topology(totals, data, table, reading)
    return by_keys(totals, data, side)
