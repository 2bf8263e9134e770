import numpy as np

from benchmarks import forecast


def test_last_week_falls_back_on_the_week_before():
    past = np.arange(16.0)[None]
    past[0, [10, 15]] = np.nan
    plain = forecast.plain_forecasts(past, 3, day=1)
    assert plain["last week"].tolist() == [[9, 3, 11]]
    assert plain["last value"].tolist() == [[14, 14, 14]]


def test_the_command_runs(capsys):
    assert forecast.main(["--quick", "--starts", "1"]) == 0
    assert "a week ahead, in geometric mean" in capsys.readouterr().out
