import numpy as np
import pytest

import netmend
from benchmarks import engine, peers
from benchmarks.harness import simulated_traffic
from benchmarks.probes import plain_fit


def test_the_race_ends_at_the_first_sweep_that_matches_the_peer():
    counts, loss = simulated_traffic().round(), netmend.Poisson()

    def measure(rates):
        return np.sum(rates - counts * np.log(rates))

    between = [plain_fit(counts, 3, loss, sweeps, 0).model.to_array() for sweeps in (5, 6)]
    goal = np.mean([measure(rates) for rates in between])
    peer = peers.PeerFit(None, 1.0, 1)
    lines = engine.race(counts, 3, loss, lambda m: goal if m is None else measure(m), peer, 0)
    assert {line.name: line.value for line in lines}["our sweeps to that loss"] == 6


@pytest.mark.parametrize(("values", "verdict"), [([1, 21, 22], "pass"), ([1, 19, 99], "MISS")])
def test_the_median_is_judged(values, verdict, capsys):
    runs = [[engine.Line("ratio", value, "≥", 20)] for value in values]
    assert engine.report(runs, judged=True) == (verdict == "MISS")
    assert verdict in capsys.readouterr().out


def test_quick_mode_runs(capsys):
    parts = ["expectile", "smoothing", "poisson", "accuracy", "scaling", "help"]
    assert engine.main(["--quick", *parts]) == 0
    printed = capsys.readouterr().out
    assert printed.count("times sooner than pyttb") == 2 and "nan" not in printed
