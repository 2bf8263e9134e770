from argparse import Namespace

import pytest

from benchmarks import totals


def test_quick_mode_runs(capsys):
    assert totals.main(["--quick", "accuracy", "wrong"]) == 0
    printed = capsys.readouterr().out
    assert "reweighted" in printed and "nan" not in printed


@pytest.mark.usefixtures("real_data")
def test_router_totals_find_the_large_flows_on_geant():
    problem = totals.make("geant/sample10/edge", Namespace(quick=False, other_weeks=False))
    assert problem.case.score(problem.fill().values)["ter_big"] < 0.08
