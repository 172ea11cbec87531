"""`exec` and `ablate` on small unmarked scripts, against a mock model server."""

import itertools
import json
import re
import shutil
import sys

import pytest

from tests.runners.cases import reading, write_tasks
from tests.runners.mock_server import Raw

pytestmark = pytest.mark.slow

SCRIPT = """
import json, os, sys, time
import httpx

OPTIONS = {"temperature": 0}

def ask(text):
    body = {"model": "tiny", "stream": False, "messages": [{"role": "user", "content": text}], "options": OPTIONS}
    response = httpx.post(os.environ["OLLAMA_HOST"] + "/api/chat", json=body)
    return response.raise_for_status().json()["message"]["content"]

def planner(text):
    return ask("Summarise " + text)

def executor(plan):
    return ask("Do this: " + plan[:60])

def handle(text):
    return executor(planner(text))

TEXTS = [json.loads(line)["input"] for line in open("tasks.jsonl")]
"""
LOOP = "for text in TEXTS:\n    handle(text)\n"
ARM = "whole:planner-executor"


@pytest.fixture
def record(cli, server, folder):
    server.reply = reading

    def run(*options, more="", main=LOOP, count=4, arguments=()):
        write_tasks(folder, count)
        (folder / "app.py").write_text(f"{SCRIPT}\n{more}\n{main}")
        result = cli("exec", *options, "--", sys.executable, "app.py", *arguments)
        server.chats.clear()
        return result

    return run


@pytest.fixture
def graded(record):
    return lambda **more: record("--tasks", "tasks.jsonl", **more)


def summary(cli):
    return json.loads(cli("summary", "--json").stdout)["runs"][0]


def test_a_loop_is_graded_and_only_its_changed_calls_are_paid_for(cli, graded, server, tmp_path, monkeypatch, store):
    assert "0 of 4 answers right" in graded().stderr
    monkeypatch.chdir(tmp_path)
    result = cli("ablate", "--yes")
    assert re.search(r"The cut in executor, line 1\d: undoing it fixes 4 of 4 tasks and breaks none", result.stdout)
    assert ("Fixed: t0, t1, t2, t3" in result.stdout, len(server.chats)) == (True, 4)
    assert "undoing it fixes 4 of 4 tasks" in cli("check").stdout
    assert (cli("ablate").stdout, len(store.runs())) == (result.stdout, 3)


def test_it_shows_the_command_and_the_cost_and_asks(cli, graded, server, folder, store):
    graded()
    (folder / "pyproject.toml").write_text("[tool.handoff-trace.prices]\ntiny = { input = 10000, output = 0 }\n")
    result = cli("ablate")
    assert (result.exit_code, server.chats, len(store.runs())) == (2, [], 1)
    for said in (
        f"{sys.executable} app.py",
        "whole program 2 times",
        "side effects",
        "4 new LLM calls",
        # Each prompt had 20 tokens, and gets about 13 more.
        "costing 1.32",
    ):
        assert said in result.stderr


def test_with_no_labels_the_changed_answers_are_counted_and_shown(cli, record, ablate):
    record()
    arm = ablate()[ARM]
    assert (arm["changed"], arm["tasks"], arm["gain"]) == (4, 4, None)
    assert (arm["pairs"][1]["before"], arm["pairs"][1]["after"]) == ('{"culprit": "unknown"}', '{"culprit": "unit-1x"}')
    shown = cli("ablate").stdout
    assert ("changes the answer on 4 of 4 tasks" in shown, "unit-0x" in shown) == (True, True)


def test_a_fault_that_changes_no_answer_is_said_to(cli, graded, server):
    server.reply = lambda body: reading(body) if "Summarise" in str(body) else "No idea."
    graded()
    assert "undoing it changes no answer" in cli("ablate", "--yes").stdout


def test_the_programs_own_scores_grade_it(record, ablate):
    scoring = "import handoff_trace as ht\nfor text in TEXTS:\n    ht.score('found', 'unit' in handle(text))\n"
    record(main=scoring)
    assert [ablate()[ARM][key] for key in ("fields_correct", "fields_total", "gain")] == [4, 4, 1]


def test_a_run_that_the_program_makes_itself_can_be_ablated(record, ablate, store):
    own = """
import handoff_trace as ht
with ht.run("other"), ht.step("warm-up"):
    pass
with ht.run("nightly"):
    for n, text in enumerate(TEXTS):
        with ht.task(n, input=text):
            ht.score("found", "unit" in handle(text))
"""
    record(main=own)
    assert ablate()[ARM]["fixed"] == ["0", "1", "2", "3"]
    assert [run.name for run in store.runs()] == ["other", "nightly", "nightly/unchanged", f"nightly/{ARM}"]


def test_tasks_that_run_in_threads_are_told_apart(graded, ablate):
    graded(main="from concurrent.futures import ThreadPoolExecutor\nlist(ThreadPoolExecutor(4).map(handle, TEXTS))")
    assert ablate()[ARM]["fields_correct"] == 4


def test_a_task_with_a_live_figure_in_its_prompt_is_named_and_not_counted(graded, ablate):
    graded(more='def planner(text):\n    return ask(f\'Summarise {text} {os.getpid() if "2" in text else ""}\')')
    arm = ablate()[ARM]
    assert (arm["tasks"], arm["fixed"]) == (3, ["t0", "t1", "t3"])
    assert arm["left_out"] == {"t2": "the prompt of planner differs from run to run"}


def test_when_nothing_reproduces_it_stops_and_shows_what_differs(cli, graded, server):
    graded(more="def planner(text):\n    return ask(f'Summarise {text} Now: {os.getpid()}')")
    result = cli("ablate", "--yes")
    assert (result.exit_code, server.chats) == (2, [])
    assert ("reproduced no task" in result.stderr, "Now: " in result.stderr) == (True, True)


def test_a_sampling_model_is_compared_with_the_same_call_sent_again(graded, ablate, server):
    graded(more="OPTIONS = {'temperature': 1}")
    # From now on it is lucky, whatever its prompt.
    turns = itertools.cycle(range(4))
    server.reply = lambda body: json.dumps({"culprit": f"unit-{next(turns)}x"})
    arm = ablate()[ARM]
    assert (arm["fixed"], arm["changed"], arm["changed_by_chance"], len(server.chats)) == ([], 0, 4, 8)


def test_the_cap_stops_it_and_it_resumes_without_paying_twice(cli, graded, ablate, server, store):
    graded()
    stopped = cli("ablate", "--yes", "--max-calls", 3)
    assert (stopped.exit_code, "--max-calls" in stopped.stderr, len(server.chats)) == (2, True, 3)
    assert (ablate()[ARM]["fields_correct"], len(server.chats), len(store.runs())) == (4, 4, 3)


def test_a_model_that_is_down_stops_it_and_is_not_scored(cli, graded, server):
    graded()
    server.in_turn(Raw(500, {"error": "down"}))
    result = cli("ablate", "--yes")
    assert (result.exit_code, "did not answer" in result.stderr) == (3, True)


def test_a_tool_called_as_before_is_not_run_again(graded, ablate, folder):
    tool = """
import handoff_trace as ht
@ht.tool
def search(text):
    print("ran", file=open("tool.log", "a"))
    return f"{text} Seen at {time.time()}."
def handle(text):
    with ht.task(f"t{TEXTS.index(text)}", input=text):
        return executor(planner(search(text)))
"""
    graded(more=tool)
    assert (ablate()[ARM]["fields_correct"], (folder / "tool.log").read_text().count("ran")) == (4, 4)


def test_an_accepted_finding_is_undone_only_when_named(cli, graded, ablate, folder):
    graded()
    (folder / "pyproject.toml").write_text('[[tool.handoff-trace.accept]]\nkind = "truncated"\nreason = "private"\n')
    result = cli("ablate", "--yes", "--arm", "whole")
    assert (result.exit_code, "only if --arm names it" in " ".join(result.stdout.split())) == (2, True)
    assert ablate("--arm", ARM)[ARM]["fields_correct"] == 4


def test_masked_text_is_never_put_into_a_request(cli, graded, server):
    server.reply = lambda body: reading(body) + " Use the key sk-ant-api03-" + "aB3dE6gH9" * 5
    graded()
    listed = json.loads(cli("ablate", "--list", "--json").stdout)
    assert (listed["arms"], "masked secret" in listed["untested"][0]["reason"]) == ([], True)


def test_a_reply_that_met_its_token_limit_is_given_more_room(graded, ablate, server):
    def limited(body):
        text, is_cut = reading(body), body["options"]["num_predict"] < 100 and "Summarise" in str(body)
        ending = {"done": True, "done_reason": "length" if is_cut else "stop"}
        return Raw(200, {"message": {"role": "assistant", "content": text[:50] if is_cut else text}} | ending)

    server.reply = limited
    graded(more="OPTIONS['num_predict'] = 12\ndef executor(plan):\n    return ask(plan)")
    assert [(arm["kind"], arm["fields_correct"]) for arm in ablate().values()] == [("output_cut", 4)]


@pytest.mark.parametrize("how", ["copied", "imported", "another user"])
def test_a_command_that_was_not_run_here_is_never_run(cli, graded, ablate, server, store, tmp_path, monkeypatch, how):
    graded()
    if how == "copied":
        monkeypatch.setenv("HANDOFF_TRACE_STORE", str(shutil.copytree(store.folder, tmp_path / "copy")))
    elif how == "imported":
        assert cli("export", "--format", "otlp-json", "-o", tmp_path / "run.json").exit_code == 0
        assert [cli("rm", "app", "--yes").exit_code, cli("import", tmp_path / "run.json").exit_code] == [0, 0]
    else:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "theirs"))
    refused = cli("ablate", "--yes")
    assert (refused.exit_code, "-- python app.py" in refused.stderr, server.chats) == (2, True, [])
    assert ablate("--", sys.executable, "app.py")[ARM]["fields_correct"] == 4


def test_a_masked_argument_must_be_given_again_and_no_variable_is_stored(cli, graded, store, monkeypatch):
    monkeypatch.setenv("APP_COLOUR", "vermilion")
    graded(arguments=["--api-key", "hunter2-Zx81-qq07"])
    stored = str([run.head for run in store.runs()])
    assert ("hunter2" in stored, "vermilion" in stored) == (False, False)
    assert "is masked" in cli("ablate", "--yes").stderr


def test_a_users_own_table_is_read_by_its_columns(cli, record, folder):
    rows = [f"Report {n}. The culprit was unit-{n}x.,unknown,urgent" for n in (0, 1, 7)]
    (folder / "cases.csv").write_text("\n".join(["Question,Culprit,Priority", *rows]))
    said = record("--tasks", "cases.csv", "--input-column", "Question", "--expected-column", "Culprit", count=3).stderr
    assert "2 of 2 answers right" in said
    assert ("no trace holds the input of 1 task: 3" in said, "hold no task's input: 1 trace" in said) == (True, True)
    assert summary(cli)["fields_total"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--tasks", "absent.csv"], "no such file"), (["--grader", "exact"], "--tasks FILE")],
)
def test_a_fault_in_the_tasks_is_found_before_the_program_runs(record, store, options, message):
    result = record(*options)
    assert (result.exit_code, message in result.stderr, store.runs()) == (2, True, [])


def test_each_test_that_traces_something_is_one_graded_trace(cli, record, folder):
    record(main="")
    (folder / "test_app.py").write_text("""
import threading, pytest
from app import TEXTS, handle, planner

@pytest.fixture
def plan():
    return planner(TEXTS[0])

def test_passes(plan):
    thread = threading.Thread(target=handle, args=[TEXTS[1]])
    thread.start()
    thread.join()

def test_fails():
    assert "unit" in handle(TEXTS[2])

def test_is_skipped(plan):
    pytest.skip()

def test_traces_nothing():
    pass
""")
    assert cli("exec", "--", sys.executable, "-m", "pytest", "test_app.py").exit_code == 1
    assert [summary(cli)[key] for key in ("traces", "llm_calls", "fields_correct", "fields_total")] == [3, 6, 1, 2]
