"""Unmodified programs on real frameworks, against the model-labelled answers that each states.

NEEDS names its environment, STEPS the names that must be steps, CALLS its model calls, and EXPECT its findings. In
each of those, `also` lists other fair kinds, `producer` may list fair names, and `lost` is text that it must quote.
`at` is code on the line that it must name.
"""

import ast
import json
import linecache
import subprocess
import sys
from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("cases").glob("*.py"))


def stated(path):
    assignments = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.Assign)]
    names = ("NEEDS", "STEPS", "CALLS", "EXPECT")
    return {
        name: ast.literal_eval(node.value) for node in assignments if (name := ast.unparse(node.targets[0])) in names
    }


def is_from(finding, expected):
    fair = expected.get("producer", [finding["producer"]])
    return finding["producer"] in (fair if isinstance(fair, list) else [fair])


def line_at(source):
    file, _, line = (source or "").rpartition(":")
    return linecache.getline(file, int(line or 0))


def answers(finding, expected):
    quoted = f"{' '.join((finding['lost'] or '').split())} {finding['key']}"
    return (
        finding["kind"] in (expected["kind"], *expected.get("also", ()))
        and is_from(finding, expected)
        and expected["severity"] in (finding["severity"], "either")
        and expected.get("lost", "") in quoted
        and expected.get("at", "") in line_at(finding["source"])
    )


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_program_has_its_steps_calls_and_findings_and_no_other_loss(
    path, framework_python, cli, tmp_path, monkeypatch
):
    case = stated(path)
    # It is a program of its own, and no part of this test.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    command = [sys.executable, "-m", "handoff_tui", "exec", "--", framework_python(case["NEEDS"]), path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.stdout.split()[-1:] == ["ok"], done.stderr

    runs = json.loads(cli("summary", "--json").stdout)["runs"]
    assert {step["name"] for run in runs for step in run["steps"]} >= set(case["STEPS"])
    assert sum(run["llm_calls"] for run in runs) == case["CALLS"]

    checked = cli("check", "--json")
    assert checked.exit_code in (0, 1), checked.stderr
    found = json.loads(checked.stdout)["findings"]
    assert [each for each in case["EXPECT"] if not any(answers(finding, each) for finding in found)] == [], found
    planted = [each for each in case["EXPECT"] if each["severity"] != "note"]
    losses = [finding for finding in found if finding["severity"] == "loss"]
    unplanted = [f for f in losses if not any(f["producer"] is None or is_from(f, each) for each in planted)]
    assert [finding["message"] for finding in unplanted] == []
