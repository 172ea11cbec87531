from dataclasses import replace

import pytest

from handoff_runners import Reply, ask
from handoff_runners.grading import TaskFile
from handoff_runners.models.choice import ModelChoice
from handoff_tasks import Task
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.results.reader import Results
from tests.runners.cases import OPENING, reader, tasks, write_module
from tests.runners.scripted import Scripted, run_scripted

READER = {"*": reader}


def test_the_relay_cuts_the_plan_and_grades_only_the_steps_that_answer():
    model = Scripted(READER)
    run = run_scripted("relay", tasks(2), model)
    assert [(step.name, step.fields_correct) for step in run.steps] == [
        ("planner", None),
        ("executor", 2),
        ("reviewer", 2),
    ]
    assert [(f.kind, f.seen_chars) for f in run.findings if f.is_loss] == [("truncated", 60)] * 2
    assert f"\n{OPENING[:60]}\n" in model.prompts("executor")[0]
    assert all(model.prompts(step)[0].startswith("Report:\nReport 0") for step in ("planner", "executor", "reviewer"))


def test_the_hint_ends_at_the_first_full_stop_and_is_not_stripped():
    model = Scripted({"planner": " Look here . Then there.", "*": "{}"})
    run_scripted("relay", tasks(1), model)
    assert "planner:\n Look here \n" in model.prompts("executor")[0]


def test_only_the_planner_of_the_blind_relay_sees_the_report():
    model = Scripted(READER)
    assert run_scripted("relay-blind", tasks(2), model).fields_correct == 0
    assert [place.step for place, request in model.calls if "Report 0" in str(request)] == ["planner"]


def test_labels_never_reach_the_model():
    model = Scripted({"*": "{}"})
    run_scripted("relay", [Task("t", "text", {"cause": ("secret-label",)})], model)
    assert "secret-label" not in str(model.calls)


def test_a_failed_task_counts_as_wrong_and_the_run_goes_on():
    run = run_scripted("single", tasks(3), {"*": [reader, ServiceError("down"), reader]})
    assert (run.fields_correct, run.fields_total, run.failed, run.info.status) == (2, 3, 1, "ok")


def test_a_server_that_stays_down_ends_the_run():
    model = Scripted({"*": ServiceError("down")})
    with pytest.raises(ServiceError, match="3 tasks in a row"):
        run_scripted("single", tasks(8), model)
    assert len(model.calls) == 3


def test_an_interrupt_keeps_what_finished_and_grades_nothing_else(store):
    with pytest.raises(KeyboardInterrupt):
        run_scripted("single", tasks(3), {"*": [reader, KeyboardInterrupt()]})
    run = Results(store).summary(Results(store).runs()[0])
    assert (run.info.status, run.fields_correct, run.fields_total) == ("interrupted", 1, 1)


def test_unparsed_and_echoed_answers_are_flagged():
    report = " ".join(f"word{n}" for n in range(40))
    cases = [Task(name, report, {"a": ("word3",), "b": ("word4",)}) for name in ("cut", "copied")]
    run = run_scripted("single", cases, {"*": ['{"a": "wo', {"a": report, "b": "word4"}]})
    assert (run.flagged("unparsed"), run.flagged("echo")) == (2, 1)


def test_a_cut_reply_and_an_overflow_are_losses():
    reply = Reply('{"culprit": "uni', finish_reason="length", overflow=True, context_window=64)
    run = run_scripted("single", tasks(1), {"*": reply})
    assert {f.kind for f in run.findings if f.is_loss} == {"output_cut", "context_overflow"}


def test_repeats_vary_the_seed_alone():
    model = Scripted(READER)
    run = run_scripted("single", tasks(1), model, repeats=3)
    assert [(r["options"]["seed"], r["options"]["temperature"]) for r in model.requests("single")] == [
        (7, 0),
        (8, 0),
        (9, 0),
    ]
    assert [outcome.repeat for outcome in run.outcomes] == [0, 1, 2]


def test_a_step_can_have_its_own_model():
    model = Scripted(READER)
    run_scripted("relay", tasks(1), model, choice=ModelChoice("small", {"plan*": "big"}))
    assert [request["model"] for _, request in model.calls] == ["big", "small", "small"]


def test_the_grader_is_the_runs():
    script = {"*": {"culprit": "it was unit-0x"}}
    assert run_scripted("single", tasks(1), script).fields_correct == 1
    assert run_scripted("single", tasks(1), script, task_file=TaskFile(grader="exact")).fields_correct == 0


def test_tasks_without_labels_run_ungraded():
    run = run_scripted("single", [replace(task, expected={}) for task in tasks(1)], READER)
    assert (run.failed, run.fields_total, run.usage.llm_calls) == (0, None, 1)


@pytest.mark.parametrize(
    "source",
    [
        "def go(text): return text.split()[-1]",
        "async def go(text): return {'culprit': text.split()[-1]}",
        "def go(text): yield from text.split()[-1]",
        "async def go(text):\n    for letter in text.split()[-1]: yield letter",
        "def go(text, fields, seed, extra, model='mine'): return {fields[0]: text.split()[-1] * (model == 'mine')}",
        "import asyncio\nloops = set()\nasync def go(text):\n    loops.add(asyncio.get_running_loop())\n"
        "    return text.split()[-1] * (len(loops) == 1)",
        "from concurrent.futures import ThreadPoolExecutor\nfrom handoff_runners import ask\n"
        "def go(text): return ThreadPoolExecutor().submit(ask, text).result()",
    ],
)
def test_a_users_function_of_any_sort_is_run_and_graded(tmp_path, source):
    run = run_scripted(f"{write_module(tmp_path, source)}:go", tasks(2), READER)
    assert (run.fields_correct, run.failed) == (2, 0)


@pytest.mark.parametrize(
    "update",
    [
        "{'answer': ask(text), 'done': 'yes'}",
        "{'messages': [{'role': 'assistant', 'content': ask(text)}], 'done': 'yes'}",
        "{'messages': [HumanMessage('hi'), AIMessage(ask(text))], 'done': 'yes'}",
    ],
)
def test_an_answer_inside_a_state_update_is_graded(tmp_path, update):
    source = (
        "import handoff_trace as ht\nfrom handoff_runners import ask\n"
        "from langchain_core.messages import AIMessage, HumanMessage\n"
        f"@ht.step\ndef node(text): return {update}\ndef go(text): return node(text)"
    )
    run = run_scripted(f"{write_module(tmp_path, source)}:go", tasks(2), READER)
    assert (run.fields_correct, run.steps[0].fields_correct) == (2, 2)


def test_a_pipeline_that_exits_fails_only_its_task(tmp_path):
    module = write_module(tmp_path, "import sys\ndef go(text): return sys.exit(0) if 'Report 0' in text else text")
    run = run_scripted(f"{module}:go", tasks(2), READER)
    assert (run.fields_correct, run.failed) == (1, 1)


def test_asking_outside_a_run_says_how_to_start_one():
    with pytest.raises(InputError, match="handoff-trace run"):
        ask("hello")
