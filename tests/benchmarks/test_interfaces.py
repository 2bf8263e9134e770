from benchmarks import interfaces
from benchmarks.interface_forms import FORMATS, FRAMES


def test_every_part_prints_its_table(capsys):
    parts = [name for name in interfaces.PARTS if name != "startup"]
    interfaces.main([*parts, "--quick", "--inputs", "tiny", "2-way"])
    out = capsys.readouterr().out
    assert all(interfaces.PARTS[name].__doc__ in out for name in parts)
    assert all(f"| {name} |" in out for name in (*FRAMES, *FORMATS, "command"))
    assert "nan" not in out
