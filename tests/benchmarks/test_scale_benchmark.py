from benchmarks import scale


def test_the_parts_that_need_no_cluster_run(capsys):
    scale.main(["--quick", "blocks", "fill", "--shares", "0.5"])
    printed = capsys.readouterr().out
    assert "room  50%" in printed and "nan" not in printed
    assert "ns of CPU a cell" in printed
