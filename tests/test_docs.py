"""The manual, checked against the product."""

import json
import re
from pathlib import Path

import pytest

from handoff_tui.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@each_page
def test_commands_and_flags_shown_exist(cli, page):
    for name, rest in re.findall(r"(?:^|`|\$ )handoff-trace ([a-z]+)([^`#\n|]*)", text_of(page), re.MULTILINE):
        if rest.strip().endswith("."):
            continue  # A sentence that starts with the product's name.
        flags = re.findall(r"(?<= )--?[a-z][a-z-]*", rest.split(" -- ")[0])
        if name in COMMANDS or flags:
            assert set(flags) <= set(re.findall(r"--?[a-z][a-z-]*", cli(name, "--help").stdout)), name + rest


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in text_of(PAGES[0])] == []


@pytest.mark.parametrize(("name", "kind"), [("relay", "truncated"), ("release-vote", "merge_lost")])
def test_the_example_traces_show_their_losses(cli, name, kind):
    assert cli("import", ROOT / "traces" / "examples" / f"{name}.json").exit_code == 0
    assert [finding["kind"] for finding in json.loads(cli("check", "--json").stdout)["findings"]] == [kind] * 2
