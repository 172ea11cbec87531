import json

import pytest

from handoff_tasks import load_tasks
from tests.runners.scripted import Scripted, run_scripted

TASKS = load_tasks("incidents")[:1]
PLAN = "A certificate expired at midnight, so every client refused the handshake. The engineer renewed it by three."
ANSWER = {"root_cause": "expired certificate", "affected_component": "login gateway", "fix_action": "renewed it"}


def run(cli, pipeline, **options):
    model = Scripted({"planner": PLAN, "*": ANSWER})
    summary = run_scripted(pipeline, TASKS, model, options=options)
    assert summary.tasks_correct == 1
    result = cli("check", summary.info.id, "--json")
    findings = json.loads(result.stdout)["findings"]
    losses = [(f["kind"], f["key"], f["producer"], f["consumer"]) for f in findings if f["severity"] == "loss"]
    return PLAN in model.prompts("executor")[0], result.exit_code, losses


def test_a_reference_brings_the_whole_plan(cli):
    assert run(cli, "shared-store") == (True, 0, [])


def test_the_child_schema_drops_the_plan(cli):
    pytest.importorskip("langgraph")
    assert run(cli, "subgraph") == (False, 1, [("dropped", "plan", "planner", "executor")])


def test_a_child_that_shares_the_schema_gets_the_plan(cli):
    pytest.importorskip("langgraph")
    assert run(cli, "subgraph", share_plan=True) == (True, 0, [])
