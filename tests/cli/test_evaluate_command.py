import json

import samples

import netmend
from netmend.cli.main import main


def test_text_and_json_give_the_librarys_scores(tmp_path, capsys):
    path = tmp_path / "in.csv"
    path.write_text(samples.long_text())
    options = "--pattern outage --hide 0.3 --length 15min --methods default,poisson --seed 4"
    expected = netmend.evaluate(
        path, "outage", hide=0.3, length=3, methods=["default", "poisson"], seed=4
    ).scores["poisson"]["all"]

    assert main(["evaluate", str(path), *options.split(), "--json"]) == 0
    methods = json.loads(capsys.readouterr().out)["columns"]["value"]["methods"]
    assert methods["poisson"]["scores"]["all"] == vars(expected)

    assert main(["evaluate", str(path), *options.split()]) == 0
    text = capsys.readouterr().out
    assert f"{expected.ter:.4g}" in text and "3 slots at a stretch" in text
