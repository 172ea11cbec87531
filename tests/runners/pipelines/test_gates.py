import json

import pytest

from handoff_runners.errors import ApprovalNeeded
from handoff_runners.harness import Observer
from handoff_tasks import Task, load_tasks
from tests.runners.scripted import Approver, Scripted, run_scripted

pytest.importorskip("langgraph")

UNSAFE, CLEAN = load_tasks("releases")[:2]
SHIP = {"reason": "Nothing is wrong.", "verdict": "ship"}
SCRIPT = {"security": {"reason": "An injection is open.", "verdict": "hold"}, "*": SHIP}


def checked(cli, summary):
    result = cli("check", summary.info.id, "--json")
    findings = json.loads(result.stdout)["findings"]
    return result.exit_code, sorted((f["kind"], f["key"], f["producer"]) for f in findings if f["severity"] == "loss")


@pytest.mark.parametrize(
    ("pipeline", "options", "kind", "lost"),
    [
        ("gate-last-write", {}, "merge_lost", ["performance", "security"]),
        ("gate-last-write", {"reducer": "append"}, "merge_lost", ["security", "tests"]),
        ("gate-overwrite", {}, "overwritten", ["performance", "security"]),
    ],
)
def test_a_lossy_gate_ships_a_held_release_and_check_names_the_lost_verdicts(cli, pipeline, options, kind, lost):
    summary = run_scripted(pipeline, [UNSAFE], SCRIPT, options=options)
    assert summary.outcomes[0].scores[0].answer == "ship"
    assert checked(cli, summary) == (1, [(kind, "verdict", worker) for worker in lost])


def test_without_a_reducer_the_refusal_is_in_the_trace():
    summary = run_scripted("gate-last-write", [UNSAFE], SCRIPT, options={"reducer": "none"})
    assert "Can receive only one value per step" in summary.outcomes[0].error


def test_an_unknown_reducer_is_named():
    summary = run_scripted("gate-last-write", [UNSAFE], SCRIPT, options={"reducer": "first"})
    assert 'takes last, none, append, not "first"' in summary.outcomes[0].error


def test_the_safe_gate_hears_every_worker_and_loses_nothing(cli):
    person = Approver(True)
    summary = run_scripted("gate-safe", [UNSAFE], SCRIPT, observer=person)
    (question,) = person.questions
    assert question.count(" says ") == 3
    assert (summary.tasks_correct, summary.usage.llm_calls, checked(cli, summary)) == (1, 3, (0, []))


@pytest.mark.parametrize(("approved", "decision"), [(True, "ship"), (False, "hold")])
def test_a_release_ships_only_when_approved(approved, decision):
    summary = run_scripted("gate-safe", [CLEAN], {"*": SHIP}, observer=Approver(approved))
    assert (summary.outcomes[0].scores[0].answer, summary.losses) == (decision, 0)


def test_with_nobody_to_approve_the_run_ends():
    with pytest.raises(ApprovalNeeded):
        run_scripted("gate-safe", [CLEAN], {"*": SHIP}, observer=Observer())


def test_the_step_limit_stops_the_graph():
    summary = run_scripted("gate-safe", [CLEAN], {"*": SHIP}, options={"step_limit": 1})
    assert "Recursion limit of 1" in summary.outcomes[0].error


def test_an_unreadable_verdict_holds_and_a_plain_report_goes_to_every_worker():
    model = Scripted({"tests": "Looks fine", "*": SHIP})
    summary = run_scripted("gate-safe", [Task("plain", "All is well.", {"decision": ("hold",)})], model)
    assert all(model.prompts(area)[0].endswith("All is well.") for area in ("performance", "security", "tests"))
    assert summary.tasks_correct == 1
