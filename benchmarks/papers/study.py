"""One run of a paper's experiments: its stored results, its tables and its figures."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import parser_for

ROOT = Path(__file__).parents[2]


@dataclass
class Study:
    quick: bool
    folder: Path
    reuse: bool
    results: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)

    def size(self, full, quick):
        return quick if self.quick else full

    def result(self, name: str, compute) -> dict:
        """`compute()`, done once a run. With `reuse`, only netmend's own methods are done again."""
        if name not in self.results:
            path = self.folder / "results" / (re.sub(r"[^\w.]+", "-", name) + ".json")
            if not (self.reuse and path.exists() and "netmend" not in name):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(compute(), default=lambda array: array.tolist()))
            self.results[name] = json.loads(path.read_text())
        return self.results[name]

    def table(self, name: str, headings, rows) -> None:
        """Print a Markdown table, under the comment that marks its place in the docs."""
        lines = [headings, ["---"] * len(headings), *rows]
        self.tables[name] = "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)
        print(f"<!-- table: {name} -->\n{self.tables[name]}", flush=True)

    @contextmanager
    def figure(self, name: str, rows: int, columns: int, size=(4.0, 3.0)):
        """Yield axes of shape (rows, columns), and save them with one legend for all."""
        figure = Figure((size[0] * columns, size[1] * rows + 0.5), layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False)
        lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
        if lines:
            figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(self.folder / f"{name}.png", dpi=80)


def _cell(value) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}"
    return str(value)


def with_tables(page: str, tables: dict[str, str]) -> str:
    """The page with each marked table replaced by the new one of its name."""
    marked = re.compile(r"(<!-- table: ([\w-]+) -->\n)((?:\|.*\n)*)")
    return marked.sub(lambda found: found[1] + tables.get(found[2], found[3]), page)


def run(paper: str, description: str, parts: dict, argv=None) -> Study:
    parser = parser_for(description, parts)
    add = parser.add_argument
    add("--folder", type=Path, default=ROOT / "figures", help="for figures and stored results")
    add("--reuse", action="store_true", help="keep stored results, but for netmend's own methods")
    add("--update-docs", action="store_true", help="refresh docs/papers.md and its pictures")
    arguments = parser.parse_args(argv)
    if arguments.quick and arguments.update_docs:
        parser.error("the docs hold the full results; leave out --quick")
    folder = arguments.folder / (f"{paper}-quick" if arguments.quick else paper)
    study = Study(arguments.quick, folder, arguments.reuse)
    for name in arguments.parts:
        parts[name](study)
    if arguments.update_docs:
        page = ROOT / "docs" / "papers.md"
        page.write_text(with_tables(page.read_text("utf-8"), study.tables), "utf-8")
        for figure in folder.glob("*.png"):
            if (shown := page.with_name(figure.name)).exists():
                shown.write_bytes(figure.read_bytes())
    return study
