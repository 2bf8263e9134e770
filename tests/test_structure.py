"""What a newcomer relies on in the source, beyond the layers that `lint-imports` checks."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import netmend

PACKAGE = Path(netmend.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_no_modules_import_each_other():
    graph = {name: MODULES.keys() & imported(tree) for name, tree in MODULES.items()}
    assert sum(map(len, graph.values())) > len(graph)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_a_class_name_means_one_thing():
    nodes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
