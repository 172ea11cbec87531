import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import handoff_trace as ht
from handoff_trace.results.reader import Results
from handoff_tui.reports.findings import fault_blocks
from tests.reports.recorded import HOSTILE, PLAN, record


def test_one_fault_on_many_tasks_is_said_once_with_its_diff(cli):
    record("run", {"a": [1], "b": [1], "c": [1]}, keep=31)
    result = cli("check")
    assert result.exit_code == 1
    assert result.stdout.count("planner → executor: plan cut to 31 characters on 3 of 3 tasks") == 1
    assert result.stdout.count(f"{PLAN[:31]}[-{PLAN[31:]}-]") == 1
    assert cli("check", "--all").stdout.count(f"[-{PLAN[31:]}-]") == 3


def test_cuts_of_different_lengths_group_as_a_range(cli):
    with ht.run("run"):
        for keep in (30, 45):
            with ht.task(f"task {keep}"):
                ht.handoff(PLAN, lambda text, keep=keep: text[:keep], producer="a", consumer="b")
    assert "cut to 30–45 characters on 2 of 2 tasks" in cli("check").stdout


def test_json_has_one_entry_per_finding(cli):
    record("run", {"a": [1], "b": [1]}, keep=31)
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    assert [
        (f["task"], f["kind"], f["severity"], f["key"], f["produced_chars"], f["seen_chars"]) for f in findings
    ] == [(task, "truncated", "loss", "plan", len(PLAN), 31) for task in "ab"]


def test_a_healthy_run_passes(cli):
    record("run", {"a": [1]})
    result = cli("check", "--json")
    assert (result.exit_code, json.loads(result.stdout)["findings"]) == (0, [])
    assert "No losses" in cli("check").stdout


def test_a_kind_filter_decides_the_exit_status(cli):
    record("run", {"a": [1]}, keep=31)
    assert cli("check", "--kind", "dropped").exit_code == 0
    assert cli("check", "--kind", "dropped", "--kind", "truncated").exit_code == 1
    assert cli("check", "--kind", "trunkated").exit_code == 2


@pytest.mark.parametrize(("key", "status"), [("plan", 0), ("pla", 1)])
def test_findings_accepted_in_pyproject_stay_visible_and_pass(cli, tmp_path, monkeypatch, key, status):
    (tmp_path / "pyproject.toml").write_text(f'[[tool.handoff-trace.accept]]\nkey = "{key}"\nreason = "a teaser"')
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    record("run", {"a": [1]}, keep=31)
    result = cli("check")
    assert result.exit_code == status
    assert ("(accepted: a teaser)" in result.stdout) == (status == 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tool.handoff-trace\n", "not valid TOML"),
        ("[tool.handoff-trace]\naccepted = []", "accepted: unknown key"),
        ('[tool.handoff-trace.accept]\nkind = "dropped"', "must be a list"),
        ('[[tool.handoff-trace.accept]]\nkind = "cut"', 'not "cut"'),
        ('[[tool.handoff-trace.accept]]\nreason = "noise"', "would accept every finding"),
        ("[[tool.handoff-trace.accept]]\nkey = 3", "must be text"),
        ("[tool.handoff-trace.prices]\nm = 3", "prices, m: it must be a table"),
    ],
)
def test_bad_settings_name_their_cause(cli, tmp_path, monkeypatch, text, cause):
    (tmp_path / "pyproject.toml").write_text(text)
    monkeypatch.chdir(tmp_path)
    result = cli("check")
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_run_without_payloads_does_not_pass_as_healthy(cli):
    with ht.run("bare"), ht.step("one"):
        pass
    result = cli("check", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "no payloads" in result.stderr


def test_a_long_diff_says_how_much_is_folded_and_all_unfolds_it(cli):
    plan = " ".join(f"word{n}" for n in range(3000))
    record("run", {"a": [1]}, plan=plan, keep=40)
    assert f"{len(plan) - 40 - 800:,} characters folded" in cli("check").stdout
    assert plan[40:] in cli("check", "--all").stdout


@pytest.mark.parametrize("command", ["check", "summary"])
def test_payloads_and_names_stay_text_in_markdown(cli, command):
    text = f"{HOSTILE}\n```\n# Title [link](https://example.com) **bold** {PLAN}"
    record(text, {text: [1]}, plan=text, keep=len(HOSTILE), planner=text)
    tokens = MarkdownIt("commonmark").enable("table").parse(cli(command, "--markdown").stdout)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "hardbreak", "html_inline", "code_inline"}
    assert {child.content for child in inline if child.type == "html_inline"} == {"<!-- -->"}
    assert not [token for token in tokens if token.type == "html_block" or token.tag == "h1"]
    assert any("<script>" in child.content for child in inline)


def test_a_closing_report_has_five_lines_of_notes_at_most(store):
    with ht.run("run"), ht.task("only"):
        for number in range(9):
            ht.handoff(f"{number} {PLAN}", lambda text: text[:40], producer=f"p{number}", consumer="b", key="plan")
    results = Results(store)
    summary = results.summary(results.runs()[0])
    notes = [
        replace(each, findings=tuple(replace(f, severity="note") for f in each.findings)) for each in summary.faults
    ]
    (block,) = fault_blocks(results, [summary], [(summary, note) for note in notes], "brief")
    assert (len(block.lines), block.lines[-1]) == (5, "… and 5 more; `check --all` shows them")


def test_a_limit_that_was_not_reached_is_listed_with_its_line(cli, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "released" / "baseline")
    subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py", "4000"], check=True, capture_output=True)
    assert "plan[:LIMIT] (keeps 4,000) at app.py:31, longest so far 107" in cli("check").stdout
    (limit,) = json.loads(cli("check", "--json").stdout)["limits"]
    assert (limit["step"], limit["limit"], limit["longest"]) == ("executor", 4000, 107)
