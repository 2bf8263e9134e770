import pytest

from benchmarks import ablation, accuracy, cases
from benchmarks.harness import report
from netmend.evaluation.baseline import interpolate


def test_quick_mode_runs(capsys):
    assert accuracy.main(["--quick"]) == 0
    printed = capsys.readouterr().out
    assert "interval" in printed and "nan" not in printed


@pytest.mark.usefixtures("real_data")
def test_the_default_beats_the_papers_headline_on_geant():
    found = accuracy.measure(cases.make("geant/sample10"))[1]
    assert found["ter_big"] < 0.2 and 0.86 < found["covered"] < 0.95


def test_the_imputer_finds_twins_too_so_it_is_a_fair_peer():
    case = cases.twin_ports(8, 300)
    ours, theirs, *_ = accuracy.beside_imputer(case)
    assert ours < theirs < 0.6 * case.score(interpolate(case.observed))["nmae"]


def test_a_lost_case_and_a_narrow_interval_are_misses():
    row = dict.fromkeys([*accuracy.SCORES, "interval", "interpolation"], 0.7)
    row |= {"foretold": 1, "covered": 0.9, "top covered": 0.9, "total": 0}
    rows = {f"{n}/{pattern}": row for n in range(10) for pattern in ("busy", "tail")}
    assert report([list(accuracy.verdicts(rows))], judged=True) == 0
    rows["0/tail"] = row | {"nmae": 1.3, "covered": 0.7}
    assert report([list(accuracy.verdicts(rows))], judged=True) == 2


def test_the_ablation_takes_a_part_out(capsys):
    assert ablation.main(["--quick", "joint", "clocks"]) == 0
    joint, clocks = (float(row.split("|")[3]) for row in capsys.readouterr().out.splitlines()[2:])
    assert joint > 2 and clocks == 1
