"""The two commands on whole apps that know nothing of handoff-trace, each with faults of known cost."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from handoff_runners import demo


@pytest.fixture
def python(framework_python, folder):
    shutil.copytree(Path(__file__).parent / "apps", folder, dirs_exist_ok=True)
    return framework_python


def happened(folder):
    """What the app really did since this was last asked."""
    lines = (log := folder / "happened.log").read_text().split()
    log.unlink()
    return Counter(lines)


def write_claims(python, folder):
    (folder / "claims.jsonl").write_bytes(subprocess.check_output([python, "claims.py"]))


def test_each_fault_of_a_langgraph_app_gets_its_known_cost(cli, ablate, python, folder):
    assert (
        "14 of 40 answers right"
        in cli("exec", "--tasks", "tickets.jsonl", "--", python("langchain"), "support_app.py").stderr
    )
    arms = ablate()
    assert [(a["kind"], a["consumer"], a["fields_correct"], a["changed"], a["broken"]) for a in arms.values()] == [
        ("truncated", "writer", 24, 12, []),
        ("omitted", "writer", 22, 8, []),
        ("dropped", "gather", 20, 6, []),
        ("truncated", "qa", 14, 0, []),
        (None, None, 40, 26, []),
    ]
    recorded, unchanged, *others = map(int, (folder / "calls.log").read_text().split())
    assert (recorded, unchanged, sum(others) < 200) == (160, 0, True)
    assert "undoing it fixes 10 of 40 tasks and breaks none" in cli("check").stdout


def test_an_app_on_anthropics_client_is_graded_by_its_tests(cli, ablate, python, folder):
    assert cli("exec", "--", python("anthropic"), "-m", "pytest", "check_claims.py").exit_code == 1
    [run] = json.loads(cli("summary", "--json").stdout)["runs"]
    assert (run["traces"], run["fields_correct"], happened(folder)["call"]) == (6, 0, 18)
    # With both cuts undone, the notes are new, and it is those that must be put back.
    assert {name: (arm["fields_correct"], arm["changed"]) for name, arm in ablate().items()} == {
        "whole:take_notes-decide": (4, 4),
        "whole:input-take_notes": (0, 0),
        "whole:all": (6, 6),
    }


def test_a_result_that_a_handoff_filter_removed_is_given_back_on_openai_agents(cli, ablate, python, folder):
    write_claims(python("openai-agents"), folder)
    recorded = cli("exec", "--tasks", "claims.jsonl", "--", python("openai-agents"), "claims_on_openai_agents.py")
    assert ("0 of 6 answers right" in recorded.stderr, happened(folder)) == (True, {"call": 18, "tool": 6})
    [arm] = ablate().values()
    assert (arm["kind"], arm["consumer"], arm["fields_correct"]) == ("dropped", "decider", 6)
    # The decider's new prompts, and its old ones once more, since it sets no temperature.
    assert happened(folder) == {"call": 12}


def test_a_task_left_out_of_a_context_is_given_back_on_crewai(cli, ablate, python, folder):
    write_claims(python("crewai"), folder)
    recorded = cli("exec", "--tasks", "claims.jsonl", "--", python("crewai"), "claims_on_crewai.py")
    assert ("0 of 6 answers right" in recorded.stderr, happened(folder)) == (True, {"call": 18})
    [arm] = ablate().values()
    assert (arm["producer"], arm["fields_correct"]) == ("assessor", 6)
    # Nothing shows which later task it was meant for, so both get it.
    assert happened(folder) == {"call": 24}


@pytest.mark.parametrize(
    ("needs", "names"),
    [
        ("others", ["openai_agents", "pydantic_ai", "autogen", "llama_index", "adk", "smolagents", "mcp"]),
        ("langchain", ["langchain"]),
        ("crewai", ["crewai"]),
    ],
)
def test_no_frameworks_tool_runs_and_a_new_call_is_the_outcome(cli, ablate, python, folder, needs, names):
    assert cli("exec", "--", python(needs), "acting_agents.py", *names).exit_code == 0
    assert happened(folder) == {"look_up": len(names), "approved": len(names)}
    stopped = {task: said for arm in ablate("--arm", "whole").values() for task, said in arm["stopped"].items()}
    assert stopped == dict.fromkeys(names, "would now call send_email(verdict=denied)")
    assert not (folder / "happened.log").exists()


@pytest.mark.live
def test_a_cut_is_undone_for_a_real_model(cli, ablate, ollama_server, folder, monkeypatch):
    monkeypatch.setenv("SUPPORT_MODEL", ollama_server.model)
    shutil.copy(demo.APP_REPLIES.with_name("support_bot.py"), folder)
    tickets = demo.APP_REPLIES.with_name("tickets.jsonl").read_text().splitlines()
    (folder / "tickets.jsonl").write_text("\n".join(sorted(tickets, key=len)[-3:]))
    assert (
        "0 of 3 answers right" in cli("exec", "--tasks", "tickets.jsonl", "--", sys.executable, "support_bot.py").stderr
    )
    arm = ablate("--arm", "whole:input-fill_form")["whole:input-fill_form"]
    assert (arm["tasks"], arm["left_out"], bool(arm["fixed"])) == (3, {}, True)
