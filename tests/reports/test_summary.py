import json

import pytest

import handoff_trace as ht
from tests.reports.recorded import HOSTILE, record


def summary(cli, *args):
    result = cli("summary", "--json", *args)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_a_flip_names_the_step_from_which_the_field_stayed_so(cli):
    record("before", {"a": [0], "b": [0], "c": [1], "d": [1]})
    record("after", {"a": [1, 1], "b": [0, 1], "c": [1, 0], "d": [0, 1]})
    flips = summary(cli)["comparisons"][0]["flips"]
    assert [(f["task"], f["change"], f["step"]) for f in flips] == [
        ("a", "fixed", "executor"),
        ("b", "fixed", "reviewer"),
        ("c", "broken", "reviewer"),
    ]


@pytest.mark.parametrize(
    ("keyword", "words"), [("pool", "yes"), ("flag", "no, it was lost"), ("disk", "no, never produced")]
)
def test_a_flip_says_whether_its_keyword_crossed_the_lossy_handoff(cli, keyword, words):
    record("before", {"a": [0]}, expected=[keyword])
    record("after", {"a": [0, 1]}, keep=40, expected=[keyword])
    assert cli("summary").stdout.splitlines()[-1].endswith(f"reviewer  {words}")


def test_three_gains_and_no_losses_could_be_chance(cli):
    record("before", {"a": [0], "b": [0], "c": [0], "d": [1]})
    record("after", {"a": [1, 1], "b": [1, 1], "c": [1, 1], "d": [1, 1]})
    text = cli("summary").stdout
    assert "3 better, 0 worse, p = 0.25: could be chance" in text
    assert "2.0× the calls, 2.0× the tokens" in text


def test_identical_repeats_add_no_confidence(cli):
    once = [record("before", {"a": [0], "b": [0]}), record("after", {"a": [1], "b": [1]})]
    often = [
        record("before", None, repeats=[{"a": [0], "b": [0]}] * 6),
        record("after", None, repeats=[{"a": [1], "b": [1]}] * 6),
    ]
    few, many = summary(cli, *once), summary(cli, *often)
    assert few["comparisons"][0]["p_value"] == many["comparisons"][0]["p_value"] == 0.5
    assert few["runs"][1]["accuracy_interval"] == many["runs"][1]["accuracy_interval"]


def test_tasks_whose_repeats_disagree_are_flaky(cli):
    record("run", None, repeats=[{"a": [0], "b": [1]}, {"a": [1], "b": [1]}])
    assert summary(cli)["runs"][0]["flaky_tasks"] == ["a"]


def test_runs_are_compared_on_the_tasks_that_they_share_with_a_warning(cli):
    record("before", {"a": [0], "b": [1, 1]})
    record("after", {"a": [1], "c": [0]})
    comparison = summary(cli)["comparisons"][0]
    assert (comparison["tasks_better"], comparison["tasks_worse"]) == (1, 0)
    assert comparison["ratios"]["tokens"] == 1
    assert "2 other fields are left out" in comparison["warnings"][0]


def test_a_field_with_other_labels_is_not_compared(cli):
    record("before", {"a": [0]}, expected=["pool"])
    record("after", {"a": [1]}, expected=["flag"])
    comparison = summary(cli)["comparisons"][0]
    assert (comparison["p_value"], comparison["flips"]) == (None, [])
    assert "No graded task in common" in cli("summary").stdout


def test_prices_give_cost(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record("run", {"a": [1, 1]})
    assert summary(cli)["runs"][0]["cost"] is None
    (tmp_path / "pyproject.toml").write_text("[tool.handoff-trace.prices]\nscripted = { input = 1000, output = 5000 }")
    assert summary(cli)["runs"][0]["cost"] == pytest.approx(0.3)
    assert "scripted: 2 calls, 220 tokens, cost $0.30" in cli("summary").stdout


def test_unreported_tokens_are_unknown_and_not_zero(cli):
    with ht.run("run"), ht.task("a"), ht.llm_call({"prompt": "Hello"}) as call:
        call.reply("Hi")
    assert summary(cli)["runs"][0]["input_tokens"] is None
    assert "unknown" in cli("summary").stdout.splitlines()[1]


def test_a_replayed_run_says_so(cli):
    record("run", {"a": [1]}, replayed=True)
    assert "replayed" in cli("summary").stdout
    assert "replayed" in cli("summary", "--markdown").stdout


def test_names_stay_text_in_a_terminal(cli):
    record(HOSTILE, {HOSTILE: [1]}, keep=30, planner=HOSTILE)
    text = cli("summary").stdout
    assert "\x1b" not in text
    assert "[/INST] [red] ␛[2J" in text


def test_an_empty_store_names_the_next_step(cli):
    result = cli("summary")
    assert result.exit_code == 2
    assert "handoff-trace demo" in result.stderr
