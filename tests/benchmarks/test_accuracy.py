import pytest

from benchmarks import accuracy, cases


def test_quick_mode_runs(capsys):
    assert accuracy.main(["--quick"]) == 0
    printed = capsys.readouterr().out
    assert "interval" in printed and "nan" not in printed


@pytest.mark.usefixtures("real_data")
def test_the_default_beats_the_papers_headline_on_geant():
    found = accuracy.measure(cases.make("geant/sample10"))[1]
    assert found["ter_big"] < 0.2 and 0.86 < found["covered"] < 0.95
