"""Every finding on the known graphs, the foreign traces and the demo. `UPDATE_GOLDENS=1` rewrites the files."""

import json
import os
import runpy
from pathlib import Path

import pytest

import handoff_trace as ht

TESTS = Path(__file__).parent.parent
GRAPHS = sorted((TESTS / "integrations/langgraph/graphs").glob("*.py"))
FOREIGN = sorted((TESTS / "dialects/senders").glob("*.pb"))
FIELDS = ("task", "severity", "kind", "key", "producer", "consumer", "hop", "produced_chars", "seen_chars")


def assert_golden(cli, name):
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    lines = sorted(" | ".join(str(finding[field]) for field in FIELDS) for finding in findings)
    path = Path(__file__).with_name("findings") / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDENS"):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    assert lines == path.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_a_graph_gives_its_golden_findings(cli, path):
    with ht.run(path.stem):
        runpy.run_path(str(path), run_name="__main__")
    assert_golden(cli, path.stem)


@pytest.mark.parametrize("path", FOREIGN, ids=lambda path: path.stem)
def test_a_foreign_trace_gives_its_golden_findings(cli, path):
    cli("import", path)
    assert_golden(cli, path.stem)


def test_the_demo_gives_its_golden_findings(cli):
    cli("demo")
    assert_golden(cli, "demo")
