"""Runs the examples of every page, in order, as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from holdoutguard.demo.child_service import ChildService
from tests.support.helpers import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


def page_id(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def readers_service(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("docs"), "--workers", "1") as running:
        yield running


def run_shell(code, variables):
    """Variables carry over from one block to the next, through the file `variables`."""
    for program in ("curl", "jq"):
        if f"{program} " in code and not shutil.which(program):
            pytest.skip(f"these examples need {program}")
    script = f"set -euo pipefail -a\nsource {variables}\n{code}\nexport -p > {variables}"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=page_id
)
def test_the_examples_run(page, readers_service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDOUTGUARD_URL", readers_service.url)
    monkeypatch.setenv("HOLDOUTGUARD_TOKEN", readers_service.admin_token)
    monkeypatch.setenv("HOLDOUTGUARD_STATE_DIR", str(readers_service.state_dir))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace, variables = {"__name__": "__main__"}, tmp_path / ".variables"
    variables.touch()

    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        else:
            run_shell(code, variables)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings
            ]


def test_every_page_can_be_reached_from_the_readme():
    reached, frontier = set(), {ROOT / "README.md"}
    while frontier:
        reached |= frontier
        links = (
            (page, each)
            for page in frontier
            for each in re.findall(r"\]\(([^):#]+\.md)", text_of(page))
        )
        frontier = {(page.parent / link).resolve() for page, link in links} - reached

    assert set(PAGES) - reached == set()
