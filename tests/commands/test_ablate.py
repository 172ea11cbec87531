import json

import pytest

from handoff_trace.results.reader import Results
from tests.runners.cases import OPENING, reading, write_module, write_tasks
from tests.runners.mock_server import Raw, stop

pytestmark = pytest.mark.slow


@pytest.fixture
def run(cli, server, tmp_path):
    server.reply = reading

    def start(*arguments, count=8):
        assert cli("run", *arguments, "--tasks", write_tasks(tmp_path, count)).exit_code == 0
        server.chats.clear()

    return start


@pytest.fixture
def run_own(run, server, tmp_path):
    def start(body, count=8):
        preamble = f"""
import ollama, openai, re
import handoff_trace as ht
COLD = dict(temperature=0)
def unwatched_cut(text): return re.match('.{{60}}', text)[0]
def llm(text): return ollama.Client().chat('tiny', [{{'role': 'user', 'content': text}}], options=COLD).message.content
def gpt(text):
    client = openai.OpenAI(base_url='{server.url}/v1', api_key='none', max_retries=0)
    reply = client.chat.completions.create(model='tiny', messages=[{{'role': 'user', 'content': text}}], **COLD)
    return reply.choices[0].message.content
@ht.step
def planner(text): return llm('Summarise ' + text)
@ht.step
def executor(plan): return llm('Do this: ' + plan)
"""
        run(f"{write_module(tmp_path, preamble + body)}:go", count=count)

    return start


def ablate(cli, *arguments):
    result = cli("ablate", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def arms(cli, *arguments):
    return {arm["name"]: arm for arm in ablate(cli, *arguments)["arms"]}


def test_the_cut_matters_when_the_executor_cannot_see_the_source(cli, run, server, store):
    run("relay-blind")
    [arm] = ablate(cli, "--arm", "whole")["arms"]
    assert [arm[key] for key in ("name", "verdict", "fields_correct", "fields_total", "p_value")] == [
        "whole:planner-executor",
        "matters",
        8,
        8,
        2 / 2**8,
    ]
    assert arm["sentence"].endswith(": undoing it fixes 8 of 8 tasks and breaks none, for the same tokens.")
    parent, whole = Results(store).runs()
    assert whole.parent == parent.id
    assert [call.served for call in next(Results(store).traces(whole)).calls] == ["reuse", None, None]
    assert len(server.chats) == 16


def test_every_arm_of_the_relay_changes_what_it_says(cli, run, server, store):
    run("single", "relay", count=2)
    found = arms(cli)
    steps = {
        run.name.partition("/")[2]: [step.name for step in next(Results(store).traces(run)).steps]
        for run in Results(store).runs()[2:]
    }
    three = ["planner", "executor", "reviewer"]
    assert steps == {
        "whole:planner-executor": three,
        "blank:planner-executor": three,
        "blank:executor-reviewer": three,
        "skip:planner": ["executor", "reviewer"],
        "skip:executor": ["planner", "reviewer"],
        "skip:reviewer": ["planner", "executor"],
        "hide-source:executor": three,
        "hide-source:reviewer": three,
        "only:executor": ["executor"],
        "control": ["agent"] * 3,
    }
    assert found["skip:reviewer"]["fields_correct"] == 2
    assert found["skip:reviewer"]["sentence"].startswith("No measurable gain from the reviewer, for 33% of the tokens.")
    assert found["control"]["ratios"]["tokens"] == 1
    prompts = [chat["messages"][0]["content"] for chat in server.chats]
    assert sum(prompt.startswith(("Note from", "Draft answer")) for prompt in prompts) == 4


def test_the_calls_are_announced_and_listing_makes_none(cli, run, server):
    run("relay-blind", count=2)
    listed = {arm["name"]: arm["new_calls"] for arm in ablate(cli, "--list")["arms"]}
    assert (listed["whole:planner-executor"], listed["skip:reviewer"], server.chats) == (4, 0, [])
    assert "about 4 new LLM calls" in cli("ablate", "--arm", "whole").stderr.splitlines()[0]


def test_an_interrupted_ablation_resumes_without_repeating_a_call(cli, run, server, store):
    run("relay-blind")
    server.reply = lambda body: reading(body) if len(server.chats) <= 5 else Raw(400, {"error": "gone"})
    stopped = cli("ablate", "--arm", "whole")
    assert (stopped.exit_code, "resumes it" in stopped.stderr) == (3, True)
    server.chats.clear()
    server.reply = reading
    assert [arm["fields_correct"] for arm in ablate(cli, "--arm", "whole")["arms"]] == [8]
    assert len(server.chats) == 11
    stop(server)
    assert [arm["verdict"] for arm in ablate(cli, "--arm", "whole")["arms"]] == ["matters"]
    assert len(store.runs()) == 2


def test_a_recording_cannot_answer_a_new_prompt(cli, run, server, store, tmp_path):
    run("relay-blind", "--model", "tiny", "--save-replay", tmp_path / "r", count=2)
    run("relay-blind", "--replay", tmp_path / "r", count=2)
    result = ablate(cli, "--arm", "whole", "--arm", "skip:reviewer")
    assert [arm["name"] for arm in result["arms"]] == ["skip:reviewer"]
    assert [(u["name"], "--live" in u["reason"]) for u in result["untested"]] == [("whole:planner-executor", True)]
    assert (server.chats, len(store.runs())) == ([], 3)
    assert arms(cli, "--arm", "whole", "--live")["whole:planner-executor"]["fields_correct"] == 2
    assert {chat["model"] for chat in server.chats} == {"tiny"}


def test_lines_without_prompts_never_answer_an_arm(cli, run, tmp_path):
    lines = [{"task": "t0", "step": step, "reply": "One. Two."} for step in ("planner", "executor", "reviewer")]
    (tmp_path / "r").write_text("\n".join(map(json.dumps, lines * 2)))
    run("relay", "--replay", tmp_path / "r", count=1)
    result = cli("ablate", "--arm", "whole")
    assert (result.exit_code, "cannot answer a new prompt" in result.stdout) == (2, True)


def test_a_task_that_failed_for_want_of_a_reply_is_left_out(cli, run, server):
    server.reply = lambda body: Raw(400, {"error": "no"}) if "Report 0" in str(body) else reading(body)
    run("relay", count=3)
    server.reply = reading
    [arm] = ablate(cli, "--arm", "whole")["arms"]
    assert (arm["tasks"], arm["gain"]) == (2, 0)
    assert "2 of 3 tasks" in arm["warnings"][0]


def test_tasks_come_from_the_trace_when_their_file_is_gone(cli, run, tmp_path):
    run("relay-blind", count=2)
    (tmp_path / "tasks.jsonl").unlink()
    result = cli("ablate", "--arm", "whole")
    assert ("taken from the trace" in result.stderr, "2/2" in result.stdout) == (True, True)


def test_a_users_pipeline_is_not_run_again_unasked(cli, run_own, server):
    run_own("def go(text): return executor(planner(text)[:60])", count=1)
    result = cli("ablate")
    assert (result.exit_code, server.chats) == (2, [])
    assert "side effects" in result.stderr


@pytest.mark.parametrize(
    "body",
    [
        "def go(text): return executor(planner(text)[:60])",
        "def go(text): return executor(ht.handoff(planner(text), lambda plan: plan[:60]))",
        "llm = gpt\ndef go(text): return executor(plan=planner(text)[:60])",
    ],
)
def test_a_users_loss_is_undone_and_their_own_calls_are_reused(cli, run_own, server, body):
    run_own(body)
    assert arms(cli, "--arm", "whole", "--yes")["whole:planner-executor"]["verdict"] == "matters"
    assert len(server.chats) == 8


def test_unnamed_handoffs_are_told_apart(cli, run_own):
    run_own(
        "@ht.step\ndef reviewer(answer): return llm('Check: ' + answer)\n"
        "def go(text):\n    plan = ht.handoff(planner(text))\n    answer = ht.handoff(executor(plan))\n"
        "    return reviewer(answer + plan)",
        count=2,
    )
    found = arms(cli, "--arm", "blank", "--yes")
    assert (found["blank:planner-executor"]["fields_correct"], found["blank:executor-reviewer"]["fields_correct"]) == (
        0,
        2,
    )


def test_a_merge_of_texts_is_undone_by_joining_them(cli, run_own):
    run_own(
        "@ht.step\ndef late(text): return 'Nothing was found by the second look.'\n"
        "def go(text): return executor(ht.merge({'planner': planner(text), 'late': late(text)}, lambda all: all[-1]))"
    )
    assert arms(cli, "--arm", "whole", "--yes")["whole:late+planner-executor"]["verdict"] == "matters"


def test_a_cut_on_the_way_into_a_prompt_is_undone_in_the_request(cli, run_own):
    run_own(
        "@ht.step\ndef cutter(plan): return llm('Do this: ' + unwatched_cut(plan))\n"
        "def go(text): return cutter(planner(text))"
    )
    assert arms(cli, "--arm", "whole", "--yes")["whole:planner-cutter"]["fields_correct"] == 8


def test_a_key_that_a_subgraph_lacked_is_given_to_it(cli, run, server):
    pytest.importorskip("langgraph")
    run("subgraph", count=1)
    assert [(arm["kind"], arm["key"]) for arm in ablate(cli, "--arm", "whole")["arms"]] == [("dropped", "plan")]
    assert OPENING in server.chats[0]["messages"][0]["content"]


def test_a_hosted_models_address_must_be_given_again(cli, run, server):
    hosted = ("--base-url", f"{server.url}/v1")
    run("relay-blind", "--model", "tiny", *hosted, count=2)
    assert "--base-url" in cli("ablate").stderr
    assert arms(cli, "--arm", "whole", *hosted)["whole:planner-executor"]["fields_correct"] == 2
    assert (len(server.chats), "options" in server.chats[0]) == (4, False)


def test_an_arm_that_crashes_the_pipeline_settles_nothing(cli, run_own):
    run_own("def go(text):\n    plan = planner(text)\n    plan[0]\n    return executor(plan)")
    arm = arms(cli, "--arm", "skip:planner", "--yes")["skip:planner"]
    assert (arm["verdict"], "IndexError" in arm["sentence"]) == ("inconclusive", True)


def test_a_change_that_never_took_is_not_called_harmless(cli, run_own, store):
    run_own(
        "def by_hand(text):\n    with ht.llm_call({'model': 'm', 'messages': [text]}, provider='ollama') as call:\n"
        "        call.reply('Done.')\n"
        "@ht.step\ndef cutter(plan): by_hand('Do this: ' + unwatched_cut(plan))\ndef go(text): cutter(planner(text))",
        count=2,
    )
    result = cli("ablate", "--arm", "whole", "--yes")
    assert (result.exit_code, "could not be made" in result.stdout) == (2, True)
    assert [run.name.endswith("/unchanged") for run in store.runs()] == [False, True]


def test_a_control_without_its_model_does_not_hold_up_the_other_arms(cli, run_own, server):
    run_own("def go(text): return executor(planner(text)[:60])", count=1)
    server.models.clear()
    result = ablate(cli, "--arm", "control", "--arm", "skip:executor", "--yes")
    assert ([arm["name"] for arm in result["arms"]], [u["name"] for u in result["untested"]]) == (
        ["skip:executor"],
        ["control"],
    )


def test_a_failing_client_stops_the_arm_and_is_not_scored(cli, run_own, server):
    run_own("llm = gpt\ndef go(text): return executor(planner(text)[:60])", count=2)
    server.in_turn(Raw(500, {"error": "down"}))
    assert cli("ablate", "--arm", "whole", "--yes").exit_code == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--arm", "nope"], "whole:planner-executor, "),
        (["--model", "tiny"], "go with --call"),
        (["--call", "--arm", "whole"], "takes none of"),
        (["--option", "temperature=1"], "second change"),
        (["--call", "--task", "nope"], 'No loss was found in task "nope"'),
    ],
)
def test_bad_usage_is_explained(cli, run, server, arguments, message):
    run("relay", count=1)
    result = cli("ablate", *arguments)
    assert (result.exit_code, message in result.stderr, server.chats) == (2, True, [])


def test_a_run_that_the_harness_did_not_make_points_to_call(cli):
    import handoff_trace as ht

    with ht.run("app"), ht.step("only"):
        pass
    result = cli("ablate")
    assert (result.exit_code, "--call" in result.stderr) == (2, True)


def test_one_call_is_sent_again_and_nothing_is_stored(cli, run, server, store):
    run("relay-blind", count=2)
    call = ablate(cli, "--call", "--task", "t1")["call"]
    assert (call["before"], call["after"]) == ('{"culprit": "unknown"}', '{"culprit": "unit-1x"}')
    assert (len(server.chats), len(store.runs())) == (1, 1)
    assert server.chats[0]["format"]["required"] == ["culprit"]
    assert "{+unit-0x+}" in cli("ablate", "--call").stdout.replace('"', "")
