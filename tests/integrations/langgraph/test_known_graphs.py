"""Whole programs, each of which states the losses that it holds."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.integrations.langgraph.programs import EXAMPLE, trace


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("graphs").glob("*.py")), ids=lambda path: path.stem)
def test_the_planted_losses_are_found_and_no_others(path, capsys):
    found = trace(lambda: runpy.run_path(str(path), run_name="__main__"))
    assert capsys.readouterr().out == "ok\n"
    expected = {(e["kind"], e["key"], e["producer"], e["consumer"]) for e in found.result["EXPECT"]}
    assert {(kind, key.split(".")[0], *names) for kind, key, *names in found.losses} == expected


def test_the_example_ships_a_release_that_two_checks_held(cli, capfd):
    result = cli("exec", "--", sys.executable, EXAMPLE)
    assert capfd.readouterr().out.strip() == "ship"
    assert "discarded security's `votes` and kept the write of tests" in result.stderr
    line = 1 + next(n for n, text in enumerate(EXAMPLE.read_text().splitlines()) if "lambda old, new" in text)
    assert f"langgraph_release.py:{line}" in result.stderr
    assert cli("check").exit_code == 1


def test_the_fixed_example_loses_nothing(cli, capfd):
    cli("exec", "--", sys.executable, EXAMPLE, "--fixed")
    assert capfd.readouterr().out.strip() == "hold"
    assert cli("check").exit_code == 0
