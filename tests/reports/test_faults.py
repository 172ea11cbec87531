import json
import os
import subprocess

import pytest

import handoff_trace as ht
from tests.reports.recorded import PLAN, record


def cut(consumer, keep=30, **options):
    ht.handoff(PLAN, lambda text: text[:keep], producer="planner", consumer=consumer, key="plan", **options)


def report(cli, *options):
    return json.loads(cli("check", "--json", *options).stdout)


def test_the_fault_that_goes_with_wrong_answers_leads_and_its_example_went_wrong(cli):
    with ht.run("run"):
        for number in range(8):
            with ht.task(f"T{number}"):
                cut("logger")
                if number >= 4:
                    cut("writer")
                ht.score("answer", number < 5)
    faults = report(cli)["faults"]
    assert [(f["consumer"], f["traces"], f["example"]["task"]) for f in faults] == [
        ("writer", 4, "T5"),
        ("logger", 8, "T5"),
    ]
    assert "Wrong answers: 75% of these tasks, 0% of the 4 others." in cli("check").stdout


def test_json_gives_what_was_lost_and_how_much_was_compared(cli):
    record("run", {"a": [1], "b": [1]}, keep=31)
    found = report(cli)
    assert [finding["lost"] for finding in found["findings"]] == [PLAN[31:]] * 2
    assert (found["coverage"]["traces"], found["coverage"]["values"] >= 2) == (2, True)


def test_with_nothing_to_compare_it_does_not_say_no_losses(cli):
    with ht.run("run"), ht.step("alone") as step:
        step.output("y")
    result = cli("check")
    assert (result.exit_code, "Nothing to compare" in result.stdout, "No losses" in result.stdout) == (0, True, False)


def test_a_long_list_of_notes_is_cut_short_and_says_so(cli):
    with ht.run("run"):
        for number in range(12):
            with ht.task(str(number)):
                ht.accept("truncated", reason="known")
                cut(f"reader{number}")
    text = cli("check").stdout
    assert (text.count("· note"), "and 4 more" in text) == (8, True)
    assert cli("check", "--all").stdout.count("· note") == 12


def test_an_accept_rule_that_matches_nothing_is_named(cli, tmp_path, monkeypatch):
    rules = (f'[[tool.handoff-trace.accept]]\nproducer = "{name}"\n' for name in ("input", "planer"))
    (tmp_path / "pyproject.toml").write_text("".join(rules))
    monkeypatch.chdir(tmp_path)
    with ht.run("run"), ht.task("a", input=PLAN), ht.llm_call({"model": "m", "prompt": PLAN[:70]}) as call:
        call.reply("ok")
    result = cli("check")
    assert (result.exit_code, result.stderr.count("matches no finding")) == (0, 1)
    assert '{producer = "planer"}' in result.stderr
    assert [rule["producer"] for rule in report(cli)["unmatched_rules"]] == ["planer"]


def test_a_pattern_to_keep_must_be_a_regular_expression(cli):
    record("run", {"a": [1]})
    result = cli("check", "--keep", "ORD-(")
    assert (result.exit_code, "is not a regular expression" in result.stderr) == (2, True)


def test_markdown_keeps_code_spans_as_code(cli):
    record("run", {"a": [1]}, keep=31)
    assert " `plan` " in cli("check", "--markdown").stdout


def ungraded(*traces, whole=None):
    with ht.run("app") as run:
        for question, consumers in traces:
            with ht.task(f"{run.id} {question}", input=question):
                for consumer in consumers:
                    cut(consumer, None if consumer == whole else 30)
    return run.id


def test_a_comparison_says_which_faults_went_came_and_stayed_on_the_same_inputs(cli):
    before = ungraded(("one", ["fixed", "known"]), ("two", ["known"]), ("only before", ["rare"]))
    after = ungraded(("two", ["known", "new"]), ("one", ["known", "fixed"]), whole="fixed")
    (comparison,) = json.loads(cli("summary", "--json", before, after).stdout)["comparisons"]
    changes = [(fault["consumer"], fault["change"]) for fault in comparison["faults"]]
    assert changes == [("new", "came"), ("fixed", "went"), ("known", "stayed"), ("rare", "unpaired")]
    text = cli("summary", before, after).stdout
    assert f"app {after} against app {before}" in text
    assert "✓ went (truncated) planner → fixed" in text


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["check", "check --json"])
def test_output_to_a_full_disk_is_a_failure_and_not_a_loss(command):
    record("run", {"a": [1]}, keep=31)
    full = os.open("/dev/full", os.O_WRONLY)
    done = subprocess.run(["handoff-trace", *command.split()], stdout=full, stderr=subprocess.PIPE, text=True)
    os.close(full)
    assert (done.returncode, "No space left" in done.stderr, "Traceback" in done.stderr) == (3, True, False)
