"""What each part of the default fill is worth: its errors without that part, over those with it.

python -m benchmarks.ablation            # every part; about ten minutes
python -m benchmarks.ablation week       # one
"""

import sys
from unittest import mock

import numpy as np

from benchmarks import cases
from benchmarks.accuracy import measure
from benchmarks.harness import parser_for
from netmend.models.batch import blend, evidence, gaps, trials
from netmend.models.batch.estimators import optional, profile, shocks

CASES = [
    "abilene/blackout",
    "nyc_taxi/sample10",
    "hangzhou_metro/sample10",
    "hangzhou_metro/blackout",
    "seattle_rtt/sample30",
    "geant_ports/outage",
    "geant_ports/rota",
    "cesnet/tail",
    "cesnet/busy",
    "esnet/busy",
    "esnet/tail",
    "mobile/rota",
    "servers/outage",
]
SOME_SERIES = 1000  # of a larger mesh, a corner is used


def without_estimator(name):
    def others(*arguments):
        return [each for each in optional.optional_estimators(*arguments) if each.name != name]

    return mock.patch.object(trials, "optional_estimators", others)


PARTS = {
    "joint": mock.patch.object(trials, "learnable", lambda _: False),
    "tensor": without_estimator("tensor CP"),
    "folded": without_estimator("CP folded by period"),
    "week": mock.patch.object(profile, "FEWEST_DAYS", np.inf),
    "shocks": mock.patch.object(shocks, "PASSES", 0),
    "clocks": mock.patch.object(trials, "holds_values", lambda _: False),
    "network": mock.patch.object(blend, "FEW_GAPS", 1e9),
    "ceiling": mock.patch.object(evidence, "HEADROOM", 1e9),
    "load": mock.patch.object(gaps, "loss_odds", lambda *_: None),
}


def corner(case):
    if np.prod(case.truth.shape[:-1]) <= SOME_SERIES:
        return case
    nodes = int(SOME_SERIES**0.5)
    return cases.Case(case.truth[:nodes, :nodes], case.observed[:nodes, :nodes], case.period)


def errors(chosen):
    """L2 and L1 of each case, shape (cases, 2)."""
    return np.array([[found["ter"], found["nmae"]] for _, found in map(measure, chosen.values())])


def main(argv=None) -> int:
    arguments = parser_for(__doc__, PARTS).parse_args(argv)
    if arguments.quick:
        chosen = {"twin ports": cases.twin_ports(10, 200)}
    else:
        chosen = {name: corner(cases.make(name)) for name in CASES}
    whole = errors(chosen)
    print("| without | mean L2 | mean L1 | L1, where it changes by over 2% |\n|---|---|---|---|")
    for part in arguments.parts:
        with PARTS[part]:
            ratios = errors(chosen) / whole
        l2, l1 = np.exp(np.log(ratios).mean(axis=0))
        ranked = sorted(zip(ratios[:, 1], chosen, strict=True), reverse=True)
        changed = ", ".join(
            f"{name} {ratio:.2f}" for ratio, name in ranked if abs(ratio - 1) > 0.02
        )
        print(f"| {part} | {l2:.3f} | {l1:.3f} | {changed} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
