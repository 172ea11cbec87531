import json
from dataclasses import replace

import pytest

from handoff_runners import demo
from handoff_runners.errors import NotRecorded
from handoff_runners.harness import run_job
from handoff_runners.pipelines import PIPELINES, relay
from handoff_trace.results.reader import Results
from tests.runners.mock_server import stop
from tests.runners.scripted import Approver

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_model(server):
    stop(server)


def unanswered(pipeline):
    ran = run_job(*demo.recorded_job(pipeline), Approver(True))
    assert ran.attempts
    return [str(error) for error in ran.failures if isinstance(error, NotRecorded)]


@pytest.mark.parametrize("path", sorted(demo.RECORDINGS.glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_recording_still_answers_its_pipeline(path):
    """If this fails, a prompt has changed: run scripts/record_demo.py on the pipeline again."""
    if not PIPELINES[path.stem].installed:
        pytest.skip(f"needs {PIPELINES[path.stem].extra}")
    assert unanswered(PIPELINES[path.stem]) == []


def test_a_changed_prompt_makes_its_recording_stale(monkeypatch):
    monkeypatch.setattr(relay, "REVISE", "Check the draft. ")
    assert "another prompt" in unanswered(PIPELINES["relay"])[0]


def test_the_recording_answers_every_arm_of_its_ablation(store):
    ran = run_job(*demo.recorded_job(PIPELINES[demo.ABLATED]))
    experiment = demo.ablate(Results(store), ran.run_id, Approver(True), demo.ARMS)
    assert (len(experiment.pending), experiment.untested) == (len(demo.ARMS), [])


def test_the_demo_is_one_recording_that_the_other_commands_take_up(cli):
    result = cli("demo")
    assert (result.exit_code, "This is a recording" in result.stderr) == (0, True)
    assert "planner → executor: plan cut to" in result.stdout
    runs = json.loads(cli("summary", "--json").stdout)["runs"]
    assert [run["pipeline"] for run in runs[:2]] == ["single", "relay"]
    assert {run["pipeline"] for run in runs} == {p.name for p in demo.recorded_pipelines() if p.installed}
    assert cli("check").exit_code == 1
    arms = json.loads(cli("ablate", "--arm", demo.ARMS[0], "--json").stdout)["arms"]
    assert (arms[0]["name"], arms[0]["verdict"]) == ("whole:planner-executor", "matters")
    app = json.loads(cli("ablate", demo.APP, "--json").stdout)
    assert (app["fields_correct"], app["untested"]) == (8, [])
    assert [(arm["fields_correct"], arm["changed"]) for arm in app["arms"]] == [(19, 11), (8, 11), (8, 0), (20, 12)]


def test_a_pipeline_without_its_extra_is_left_out_with_the_install_command(cli, monkeypatch):
    for name in set(PIPELINES) - {"single", "relay", demo.ABLATED}:
        monkeypatch.delitem(PIPELINES, name)
    monkeypatch.setitem(PIPELINES, "single", replace(PIPELINES["single"], extra="absent_package"))
    result = cli("demo")
    assert (result.exit_code, "Left out: single" in result.stderr) == (0, True)
    assert "pip install absent_package" in result.stderr
