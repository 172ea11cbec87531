"""A small model gets most answers wrong. What must hold is that each pipeline runs and its loss is found."""

import json

import pytest

from handoff_runners.pipelines import PIPELINES

pytestmark = pytest.mark.live


@pytest.fixture
def live(cli, ollama_server):
    def run(pipeline, *arguments, tokens=96):
        if not PIPELINES[pipeline].installed:
            pytest.skip(PIPELINES[pipeline].install_hint)
        model = ("--model", ollama_server.model, "--option", "num_thread=1", "--option", f"num_predict={tokens}")
        cli("run", pipeline, "--limit", 1, "--yes", *model, *arguments)
        (summary,) = json.loads(cli("summary", "--json").stdout)["runs"]
        assert summary["output_tokens"] > 0
        findings = json.loads(cli("check", "--json").stdout)["findings"]
        # A reply that runs into the token limit is the model's loss, and no handoff's.
        losses = {f["kind"] for f in findings if f["severity"] == "loss"} - {"output_cut"}
        return [step["name"] for step in summary["steps"]], losses

    return run


@pytest.mark.parametrize(
    ("pipeline", "last_step", "planted"),
    [
        ("subgraph", "reviewer", {"dropped"}),
        ("shared-store", "reviewer", set()),
        ("gate-last-write", "decide", {"merge_lost"}),
        ("gate-overwrite", "decide", {"overwritten"}),
        ("gate-safe", "approval", set()),
    ],
)
def test_check_finds_the_planted_loss_and_no_other(live, pipeline, last_step, planted):
    steps, losses = live(pipeline)
    assert (steps[-1], losses) == (last_step, planted)


@pytest.mark.parametrize(
    ("pipeline", "last_step", "settings"),
    [("chain", "editor", ["constrain=always"]), ("mesh", "verifier", ["replans=0"])],
)
def test_a_run_with_contracts_reaches_its_last_step(live, pipeline, last_step, settings):
    steps, losses = live(pipeline, *(f"--set={each}" for each in ("attempts=1", *settings)), tokens=400)
    assert (last_step in steps, losses - {"contract_violation"}) == (True, set())


def test_the_loop_runs_on_a_model_without_a_tool_template(live):
    assert live("react", "--set", "turns=2") == (["agent"], set())
