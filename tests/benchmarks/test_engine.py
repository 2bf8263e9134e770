import numpy as np
import pytest

import netmend
from benchmarks import cases, engine, peers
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


@pytest.fixture
def figures(tmp_path):
    def of(part):
        return {line.name: line.value for line in part(engine.Setup(True, tmp_path), 0)}

    return of


@pytest.mark.parametrize("part", [engine.expectile, engine.poisson])
def test_the_peers_loss_is_reached_and_the_ratio_is_that_of_the_times(part, figures):
    found = figures(part)
    assert 0 < found["pyttb's final loss"] < np.inf
    assert 1 <= found["our sweeps to that loss"] <= 20
    ratio = found["pyttb's seconds"] / found["our seconds, set-up included"]
    assert found["times sooner than pyttb"] == pytest.approx(ratio)


def test_the_planted_blackout_is_bridged(figures):
    assert 0 < figures(engine.smoothing)["relative error in the blackout after 20 sweeps"] < 0.03


@pytest.mark.parametrize(
    ("part", "pattern", "name", "score"),
    [
        (engine.accuracy, "sample10", "error on the top decile", "ter_big"),
        (engine.choosing, "sample30", "error", "ter"),
    ],
)
def test_chosen_settings_beat_each_series_mean(part, pattern, name, score, figures):
    case = cases.simulated(pattern)
    means = np.broadcast_to(np.nanmean(case.observed, axis=-1, keepdims=True), case.truth.shape)
    assert 0 < figures(part)[name] < 0.8 * case.score(means)[score]


def test_shapes_are_compared_cell_for_cell(figures, monkeypatch):
    clock, decompose = [0.0], netmend.decompose

    def at_a_known_cost(observed, rank, **settings):
        fit = decompose(observed, rank, **settings | {"max_sweeps": 2})
        each = {18: 30e-9, 2000: 70e-9}.get(observed.shape[-1], 10e-9)
        clock[0] += each * np.isfinite(observed).sum() * len(fit.history)
        return fit

    monkeypatch.setattr(netmend, "decompose", at_a_known_cost)
    monkeypatch.setattr(engine.time, "process_time", lambda: clock[0])
    assert list(figures(engine.shapes).values()) == pytest.approx([10, 3, 7])


def test_memory_grows_with_the_cells_and_no_faster(figures):
    assert 2 < figures(engine.scaling)["memory for ten times the cells"] <= 12


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--quick"], 0)])
def test_a_miss_fails_the_command_except_on_simulated_data(flags, status, monkeypatch, capsys):
    monkeypatch.setitem(engine.PARTS, "help", lambda _, seed: [engine.Line("s", 7 + seed, "<", 1)])
    assert engine.main([*flags, "--seeds=2", "help"]) == status
    assert "7.5" in capsys.readouterr().out


def test_the_help_is_timed_in_a_process_that_succeeds(figures):
    assert figures(engine.startup)["seconds"] > 0
