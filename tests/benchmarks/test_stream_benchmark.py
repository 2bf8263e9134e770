from benchmarks import stream


def test_every_part_runs(capsys):
    stream.main(["--quick"])
    out = capsys.readouterr().out
    assert all(part.__doc__ in out for part in stream.PARTS.values())
    assert "nan" not in out
