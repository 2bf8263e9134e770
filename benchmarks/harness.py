"""What the benchmark commands share: arguments, verdicts, and stand-in data."""

import argparse
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


class Line(NamedTuple):
    """One figure. Without a comparison it only informs."""

    name: str
    value: float
    comparison: str | None = None
    target: float | None = None


def report(runs: list[list[Line]], judged: bool) -> int:
    """Print each figure's median over the runs, and count the misses."""
    misses = 0
    for lines in zip(*runs, strict=True):
        (name, _, comparison, target), values = lines[0], [line.value for line in lines]
        median, verdict = np.median(values), ""
        if comparison and judged:
            met = COMPARISONS[comparison](median, target)
            verdict = f"{'pass' if met else 'MISS'} ({comparison} {target})"
            misses += not met
        each = " ".join(f"{value:.4g}" for value in values)
        print(f"  {name:<48}{median:>10.4g}  {verdict:<15} [{each}]", flush=True)
    return misses


def parser_for(description: str, parts: Iterable[str]) -> argparse.ArgumentParser:
    """A command that runs the named parts, or all of them."""
    names = list(parts)

    def part(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", type=part, default=names, help=", ".join(names))
    parser.add_argument(
        "--quick", action="store_true", help="small simulated data, to check that the command runs"
    )
    return parser


def simulated_traffic(nodes: int = 6, slots: int = 240, period: int = 24) -> np.ndarray:
    """Heavy-tailed flows with a daily rhythm and slow drift, shape (nodes, nodes, slots)."""
    rng = np.random.default_rng(0x7AFF1C)
    levels = 100 * rng.lognormal(0, 1.2, (nodes, nodes, 1))
    phases = 2 * np.pi * np.arange(slots) / period + rng.random((nodes, 1, 1))
    drift = rng.normal(0, 0.02, (nodes, nodes, slots)).cumsum(axis=-1)
    noise = rng.normal(0, 0.05, drift.shape)
    return (levels * np.exp(0.5 * np.sin(phases) + drift + noise)).astype(np.float32)
