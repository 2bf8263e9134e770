"""What `netmend.evaluate` returns, for people (`str`) and for scripts (`to_dict`)."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from netmend.evaluation.gaps import GapPattern
from netmend.evaluation.scores import Counts, Scores
from netmend.sinks.markup import for_notebook, table

BANDS = {"all": "All cells", "top_decile": "Top decile", "bottom_decile": "Bottom decile"}
HEADINGS = ("SER", "TER", "NMAE", "mean RE", "median RE")
LEGEND = (
    "Lower is better. SER and TER: relative L2 error on kept and on hidden cells. "
    "NMAE: relative L1 error.\nRE: one hidden cell's relative error, skipping true zeros."
)


@dataclass(frozen=True)
class Contender:
    """One method's scores in each band. `coverage` is that of its intervals, if it has any."""

    description: str
    seconds: float
    scores: dict[str, Scores]
    coverage: float | None = None


@dataclass(frozen=True)
class Comparison:
    """One value column: the cells of each band, and each method that could run on them."""

    cells: dict[str, Counts]
    methods: dict[str, Contender]
    warnings: tuple[str, ...]

    def lines(self, gaps: GapPattern) -> list[str]:
        kept, hidden, _ = astuple(self.cells["all"])
        share = hidden / (kept + hidden)
        lines = [f"Hid {hidden:,} of {kept + hidden:,} measured cells ({share:.0%}): {gaps}."]
        for band in BANDS:
            lines += ["", *self._table(band)]
        lines.append("")
        for name, method in self.methods.items():
            held = "" if method.coverage is None else f", which held {method.coverage:.1%}"
            lines.append(f"{name}: {method.description}{held} ({method.seconds:.1f} s).")
        return [*lines, *(f"Warning: {warning}." for warning in self.warnings)]

    def _table(self, band: str) -> list[str]:
        counts = self.cells[band]
        if not counts.hidden:
            return [f"{BANDS[band]}: not defined, since no hidden cell lies in it."]
        rows: list[tuple[str, ...]] = [("", *HEADINGS)]
        for name, method in self.methods.items():
            rows.append((name, *_shown(method.scores[band])))
        return [
            f"{BANDS[band]}: {counts.hidden:,} hidden, of which {counts.hidden_zeros:,} are zero",
            *(f"  {name:<14}" + "".join(f"{cell:>12}" for cell in cells) for name, *cells in rows),
        ]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`columns` has a comparison for each value column."""

    gaps: GapPattern
    seed: int
    columns: dict[str, Comparison]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """Those of the first value column, by method and then by band."""
        methods = next(iter(self.columns.values())).methods
        return {name: method.scores for name, method in methods.items()}

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes. A score that is not defined is None."""
        return asdict(self)

    def __repr__(self) -> str:
        lines = [f"Read {note}." for note in self.notes]
        for name, column in self.columns.items():
            title = [f"Column {name!r}"] if len(self.columns) > 1 else []
            lines += [*title, *column.lines(self.gaps), ""]
        return "\n".join([*lines, *(f"Warning: {warning}." for warning in self.warnings), LEGEND])

    def _repr_html_(self) -> str:
        parts: list[str] = []
        for name, column in self.columns.items():
            rows = [
                (method, *_shown(own.scores["all"]), f"{own.seconds:.1f}")
                for method, own in column.methods.items()
            ]
            hidden = f"{name}: hid {column.cells['all'].hidden:,} cells ({self.gaps})."
            parts += [hidden, table(("method", *HEADINGS, "seconds"), rows)]
            parts += [f"Warning: {warning}." for warning in column.warnings]
        return for_notebook(*parts, *(f"Warning: {text}." for text in self.warnings), LEGEND)


def _shown(scores: Scores) -> list[str]:
    return ["not defined" if score is None else f"{score:.4g}" for score in astuple(scores)]
