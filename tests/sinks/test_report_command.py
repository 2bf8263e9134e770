from samples import long_table

from netmend.cli.main import main


def test_the_command_keeps_other_names_out_of_a_chosen_report(tmp_path, capsys):
    source, page = tmp_path / "acme-and-globex.csv", tmp_path / "r.html"
    table = long_table()
    table.with_columns(table["origin"].replace({"a": "acme", "b": "globex"})).write_csv(source)
    chosen = ["fill", str(source), "--report-series", "origin=acme", "--percentile", "95"]
    assert main(chosen) == 2 and "needs --report" in capsys.readouterr().err
    assert main([*chosen, "--report", str(page)]) == 0
    text = page.read_text("utf-8")
    assert "95th percentile" in text and "acme" in text and "globex" not in text
