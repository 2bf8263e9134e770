"""Which pairs each link carries, by shortest paths with equal splitting at every hop."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.options import Reading, listed
from netmend.sources.totals.labels import Index, Labels, Row, numbers_in, shown
from netmend.sources.totals.match import Match

ENDS = (("from", "to"), ("source", "target"), ("src", "dst"), ("origin", "destination"))
BETWEEN_ENDS = ("_", "-", " - ", ">", "→", " → ", "->", " -> ")
WEIGHTS = ("weight", "metric", "cost")


class DirectedLinks(NamedTuple):
    """One for each direction: the nodes' numbers at both ends, and the routing weight."""

    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray


def by_topology(totals: Labels, data: Labels, table: pl.DataFrame, reading: Reading) -> Match:
    """A row of `table` is a link both ways, unless the way back has a row of its own."""
    topology = Labels.of_table(table)
    weight = next(filter(None, map(topology.find, WEIGHTS)), None)
    ends = _ends_of(topology, [key for key in topology.keys if key != weight])
    if len(ends) < 2 or len(data.keys) < 2:
        raise NetmendError(
            "a topology needs the columns 'from', 'to' and perhaps 'weight', and data with an "
            f"origin and a destination; these have {listed(topology.keys)} and {listed(data.keys)}"
        )
    weights = numbers_in(table, weight, reading)
    if (weights <= 0).any():
        raise NetmendError(f"{locate(table, int(weights.argmin()))}: a weight must be above 0")
    rows = topology.select(ends)
    nodes = Index((node,) for row in rows for node in row)
    tails, heads = nodes.codes.reshape(-1, 2).T
    back = np.flatnonzero(Index(rows).find(row[::-1] for row in rows) < 0)
    links = DirectedLinks(
        *(np.append(a, b[back]) for a, b in [(tails, heads), (heads, tails), [weights] * 2])
    )
    rows += [rows[n][::-1] for n in back]

    link_labels, total_labels = _link_labels(totals, topology, [*ends, weight or ""], rows)
    known = Index(link_labels)
    found = known.require(total_labels, "the link", "the topology", "correct it, or add the link")
    used, merged = np.unique(found, return_inverse=True)
    origins, destinations = (
        nodes.require(data.select([key]), f"the {key}", "the topology", "add its links")
        for key in data.keys[:2]
    )
    entries = []
    for destination, shares, reached in _routes(links, len(nodes.rows), np.unique(destinations)):
        series = np.flatnonzero(destinations == destination)
        if not reached[origins[series]].all():
            lost = data.rows[series[reached[origins[series]].argmin()]]
            raise NetmendError(f"the topology has no path from {lost[0]!r} to {lost[1]!r}")
        carried = np.zeros((len(known.rows), len(series)))
        np.add.at(carried, known.codes, shares[: len(known.codes), origins[series]])
        total, member = np.nonzero(carried[used])
        entries.append((total, series[member], carried[used][total, member]))
    names = [shown(known.rows[n]) for n in used]
    return Match(names, merged, *map(np.concatenate, zip(*entries, strict=True)))


def _ends_of(labels: Labels, otherwise: list[str]) -> list[str]:
    named = ([labels.find(name) or "" for name in pair] for pair in ENDS)
    return next(filter(all, named), otherwise[:2])


def _link_labels(
    totals: Labels, topology: Labels, taken: list[str], ends: list[Row]
) -> tuple[list[Row], list[Row]]:
    """What the links are called in the topology, and in the totals: by the topology's other
    columns, which name only the way from → to, or by their ends."""
    keys = [key for key in topology.keys if key not in taken and totals.find(key)]
    alike = all(map(totals.find, taken[:2]))
    if keys and not alike:
        return topology.select(keys), totals.select(keys)
    own = taken[:2] if alike else _ends_of(totals, list(totals.keys))
    if len(own) == 2:
        return ends, totals.select(own)
    spelt = {mark.join(row): row for mark in BETWEEN_ENDS for row in ends}
    return ends, [spelt.get("".join(row), row) for row in totals.rows]


def _routes(
    links: DirectedLinks, nodes: int, destinations: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each destination: each link's share of what each origin sends there, shape
    (links, nodes), and which origins reach it."""
    import networkx as nx

    backward = nx.MultiDiGraph()
    backward.add_weighted_edges_from(
        zip(*(x.tolist() for x in (links.heads, links.tails, links.weights)), strict=True)
    )
    for destination in destinations.tolist():
        lengths = nx.single_source_dijkstra_path_length(backward, destination)
        far = np.array([lengths.get(node, np.inf) for node in range(nodes)])
        onward = np.isclose(far[links.tails], far[links.heads] + links.weights, 1e-9, 0)
        taken = np.flatnonzero(onward & (far[links.heads] < far[links.tails]))
        ways = np.bincount(links.tails[taken], minlength=nodes)
        passing, shares = np.eye(nodes), np.zeros((len(onward), nodes))
        for link in taken[np.argsort(-far[links.tails[taken]])]:
            shares[link] = passing[links.tails[link]] / ways[links.tails[link]]
            passing[links.heads[link]] += shares[link]
        yield destination, shares, far < np.inf
