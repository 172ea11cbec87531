import json

import pytest

from handoff_runners.pipeline import Pipeline
from handoff_runners.pipelines import PIPELINES
from tests.runners.cases import reading, write_module, write_tasks
from tests.runners.mock_server import Raw, stop


@pytest.fixture
def task_file(tmp_path, server):
    server.reply = reading
    return write_tasks(tmp_path, 2)


def runs(cli):
    return json.loads(cli("summary", "--json").stdout)["runs"]


def test_by_default_it_runs_single_and_relay_on_the_bundled_set(cli, server):
    result = cli("run", "--limit", 1)
    assert result.exit_code == 0
    assert [(run["pipeline"], run["llm_calls"], run["fields_total"]) for run in runs(cli)] == [
        ("single", 1, 3),
        ("relay", 3, 3),
    ]
    assert "relay against single" in result.stdout
    assert "handoff-trace view" in result.stderr


def test_options_reach_the_server(cli, server, task_file):
    options = ["--option", "num_ctx=8192", "--option", "think=true", "--option", "min_p=0.1", "--option", "stop=END"]
    assert cli("run", "single", "--tasks", task_file, "--model", "tiny", *options).exit_code == 0
    chat = server.chats[0]
    assert (chat["model"], chat["think"], chat["format"]["required"]) == ("tiny", True, ["culprit"])
    assert chat["options"].items() >= {"num_ctx": 8192, "min_p": 0.1, "stop": ["END"], "temperature": 0}.items()


def test_a_saved_run_replays_alike_without_the_server(cli, server, task_file, tmp_path):
    assert cli("run", "--tasks", task_file, "--model", "tiny", "--save-replay", tmp_path / "r.jsonl").exit_code == 0
    live = runs(cli)
    stop(server)
    result = cli("run", "--tasks", task_file, "--replay", tmp_path / "r.jsonl")
    kept = ("pipeline", "model", "fields_correct", "input_tokens", "output_tokens", "losses")
    assert [[run[key] for key in kept] for run in runs(cli)] == [[run[key] for key in kept] for run in live]
    assert "replayed" in result.stdout


def test_a_missing_replay_line_fails_its_task_and_says_so(cli, task_file, tmp_path):
    (tmp_path / "r").write_text('{"task": "t0", "step": "single", "reply": "unit-0x"}')
    result = cli("run", "single", "--tasks", task_file, "--replay", tmp_path / "r")
    assert (result.exit_code, runs(cli)[0]["fields_correct"], runs(cli)[0]["fields_total"]) == (0, 1, 2)
    assert 'no reply for task "t1", step "single"' in result.stderr
    assert cli("run", "relay", "--tasks", task_file, "--replay", tmp_path / "r").exit_code == 2


def test_a_missing_model_or_server_records_nothing(cli, server, store):
    result = cli("run", "relay", "--model", "planner=huge")
    assert (result.exit_code, "ollama pull huge" in result.stderr) == (3, True)
    stop(server)
    result = cli("run")
    assert (result.exit_code, "ollama serve" in result.stderr) == (3, True)
    assert store.runs() == []


def test_a_server_that_fails_every_task_exits_3(cli, server, task_file):
    server.in_turn(Raw(500, {"error": "out of memory"}))
    result = cli("run", "single", "--tasks", task_file)
    assert (result.exit_code, "out of memory" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nope"], "Use single, relay"),
        (["--option", "num_cxt=1"], "Did you mean num_ctx?"),
        (["--option", "temperature=hot"], 'cannot be "hot"'),
        (["--option", "temperature=NaN"], 'cannot be "NaN"'),
        (["--option", "seed"], "KEY=VALUE"),
        (["--set", "depth=1"], "not an option of single or relay"),
        (["--model", "a", "--model", "b"], "several models"),
        (["--model", "planner="], "missing the model's name"),
        (["--grader", "fuzzy"], 'no grader "fuzzy"'),
        (["--replay", "absent.jsonl"], "cannot be read"),
        (["--save-replay", "absent/r.jsonl"], "cannot be written"),
        (["--tasks", "absent.csv"], "no such file"),
        (["json:__name__"], "not a function"),
        (["os:getcwd"], "first argument"),
    ],
)
def test_bad_usage_is_explained_before_any_call(cli, server, arguments, message):
    result = cli("run", *arguments)
    assert (result.exit_code, server.chats) == (2, [])
    assert message in result.stderr


def test_pointless_repeats_and_unused_step_models_are_warned_of(cli, task_file):
    result = cli("run", "single", "--tasks", task_file, "--repeats", 2, "--model", "planer=tiny")
    assert "temperature 0" in result.stderr
    assert "planer=tiny had no effect" in result.stderr
    assert "temperature 0" not in cli("run", "single", "--limit", 1, "--repeats", 2, "--option", "temperature=1").stderr


def test_a_users_pipeline_needs_no_ollama_and_its_prints_stay_off_the_results(cli, server, task_file, tmp_path):
    stop(server)
    module = write_module(
        tmp_path, "print('noise')\ndef go(text, *, word=0):\n    print('noise')\n    return text.split()[word]"
    )
    result = cli("run", f"{module}:go", "--tasks", task_file, "--set", "word=-1")
    assert (result.exit_code, runs(cli)[0]["fields_correct"]) == (0, 2)
    assert "noise" not in result.stdout
    assert "whole number" in cli("run", f"{module}:go", "--set", "word=last").stderr


def test_an_interrupt_prints_what_finished(cli, task_file, tmp_path):
    module = write_module(
        tmp_path, "def go(text):\n    if 'Report 1' in text: raise KeyboardInterrupt\n    return text"
    )
    result = cli("run", f"{module}:go", "--tasks", task_file)
    assert (result.exit_code, "1/1" in result.stdout, "are kept" in result.stderr) == (130, True, True)


def test_approval_needs_a_terminal_or_yes(cli, task_file, tmp_path):
    module = write_module(tmp_path, "def go(text, approve): return text if approve('Ship it?') else ''")
    refused = cli("run", f"{module}:go", "--tasks", task_file)
    assert (refused.exit_code, "--yes" in refused.stderr) == (2, True)
    assert cli("run", f"{module}:go", "--tasks", task_file, "--yes").exit_code == 0
    assert runs(cli)[0]["fields_correct"] == 2


def test_a_pipeline_whose_extra_is_missing_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(PIPELINES, "fancy", Pipeline("fancy", "nowhere:fancy", "Fancy.", extra="absent_package"))
    result = cli("run", "fancy")
    assert (result.exit_code, "pip install absent_package" in result.stderr) == (2, True)
    listing = cli("run", "--list").stdout
    assert all(name in listing for name in (*PIPELINES, "pip install absent_package"))


OWN_CLIENTS = {
    "ollama": "import ollama\ndef go(text): return ollama.Client().chat('tiny', [user(text)]).message.content",
    "ollama generate": "import ollama\ndef go(text): return ollama.Client().generate('tiny', text).response",
    "ollama async stream": "import ollama\nasync def go(text):\n"
    "    parts = await ollama.AsyncClient().chat('tiny', [user(text)], stream=True)\n"
    "    return ''.join([part.message.content async for part in parts])",
    "openai": "import openai\nclient = openai.OpenAI(base_url=URL, api_key='none')\n"
    "def go(text): return client.chat.completions.create(model='tiny', messages=[user(text)]).choices[0].message",
    "langchain": "from langchain_ollama import ChatOllama\ndef go(text): return ChatOllama(model='tiny').invoke(text)",
}


@pytest.mark.parametrize("client", OWN_CLIENTS)
def test_a_users_own_client_is_traced_and_can_be_replayed(cli, server, task_file, tmp_path, client):
    start = f"URL = '{server.url}/v1'\ndef user(text): return {{'role': 'user', 'content': text}}\n"
    command = ["run", f"{write_module(tmp_path, start + OWN_CLIENTS[client])}:go", "--tasks", task_file]
    assert cli(*command, "--save-replay", tmp_path / "r").exit_code == 0
    assert cli(*command, "--replay", tmp_path / "r").exit_code == 0
    assert [runs(cli)[0][key] for key in ("llm_calls", "fields_correct", "input_tokens")] == [2, 2, 40]
    assert len(server.chats) == 2
    result = cli(*command, "--replay", tmp_path / "r", "--tasks", "incidents", "--limit", 1)
    assert (result.exit_code, "has no reply for" in result.stderr, len(server.chats)) == (2, True, 2)


def test_an_openai_tool_loop_and_stream_are_replayed(cli, server, task_file, tmp_path):
    call = {"id": "c9", "type": "function", "function": {"name": "look", "arguments": '{"deep":true}'}}
    server.in_turn({"content": None, "tool_calls": [call]}, "unit-0x")
    source = f"""
import openai
create = openai.OpenAI(base_url='{server.url}/v1', api_key='none').chat.completions.create
def go(text, stream=False):
    messages = [{{'role': 'user', 'content': text}}]
    asked = create(model='tiny', messages=messages).choices[0].message
    messages += [asked, {{'role': 'tool', 'tool_call_id': asked.tool_calls[0].id, 'content': 'seen'}}]
    if stream:
        return ''.join(part.choices[0].delta.content for part in create(model='tiny', messages=messages, stream=True))
    return create(model='tiny', messages=messages).choices[0].message.content
"""
    command = ["run", f"{write_module(tmp_path, source)}:go", "--tasks", task_file, "--limit", 1]
    cli(*command, "--save-replay", tmp_path / "r")
    assert cli(*command, "--replay", tmp_path / "r", "--set", "stream=true").exit_code == 0
    assert (runs(cli)[0]["fields_correct"], len(server.chats)) == (1, 2)


def test_a_secret_stays_out_of_a_saved_replay_which_still_replays(cli, server, tmp_path):
    secret = "sk-proj-" + "a1B2c3D4" * 6
    (tmp_path / "t.jsonl").write_text(json.dumps({"id": "t", "input": f"key {secret}", "expected": {"a": ["ok"]}}))
    cli("run", "single", "--tasks", tmp_path / "t.jsonl", "--save-replay", tmp_path / "r")
    assert secret not in (tmp_path / "r").read_text()
    assert cli("run", "single", "--tasks", tmp_path / "t.jsonl", "--replay", tmp_path / "r").exit_code == 0


def test_spans_also_go_to_an_otlp_endpoint(cli, task_file, tmp_path):
    from handoff_trace.otlp.receiver import Receiver
    from handoff_trace.store.reader import Store

    with Receiver(tmp_path / "other", host="127.0.0.1", port=0) as receiver:
        assert cli("run", "relay", "--tasks", task_file, "--otlp", receiver.url).exit_code == 0
    assert sum(run.spans for run in Store(tmp_path / "other").runs()) == runs(cli)[0]["spans"]


@pytest.mark.live
def test_a_real_relay_loses_its_plan_and_can_be_ablated(cli, ollama_server):
    model = ["--model", ollama_server.model, "--option", "num_thread=1"]
    assert cli("run", "relay-blind", "--tasks", "incidents", "--limit", 1, *model).exit_code == 0
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    assert ("truncated", "planner", "executor") in [(f["kind"], f["producer"], f["consumer"]) for f in findings]
    call = json.loads(cli("ablate", "--call", "--json").stdout)["call"]
    [arm] = json.loads(cli("ablate", "--arm", "whole", "--json").stdout)["arms"]
    assert (arm["fields_total"], arm["verdict"], arm["ratios"]["tokens"] > 0) == (3, "inconclusive", True)
    assert call["after"].lstrip().startswith("{")
