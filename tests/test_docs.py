"""The manual's examples run, in a copy of the example project."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from simulated import EXAMPLE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples(page, cli, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert cli("frame", "seed.csv", "margins.csv", "--out", "frame.csv")[0] == 0
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("page.toml").write_text(code)
            code = "mrp-ei run page.toml"
        for line in re.findall(r"^mrp-ei (.*)", code, re.M):
            status, printed = cli(*shlex.split(line))
            assert status == 0, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links(page):
    links = re.findall(r"\]\(([\w./-]+)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
