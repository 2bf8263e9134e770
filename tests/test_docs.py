"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from netmend.cli.main import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"(?<!<!-- not run -->\n)^```(?:{language})\n(.*?)^```", page.read_text(), re.S | re.M
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_commands_parse():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh|bash|console"))
    commands = re.findall(r"(?:^|[ /])netmend (.*)", scripts.replace("\\\n", " "), re.M)
    assert len(commands) >= 10
    for command in commands:
        words = shlex.split(re.split(r" [|<>&#]", command)[0])
        assert build_parser().parse_args(words).run


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
