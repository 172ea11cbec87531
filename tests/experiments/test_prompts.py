import json

import pytest

from handoff_trace.model.findings import Remnant
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest
from handoff_trace.runtime.interventions.inputs import TaskInputs
from handoff_trace.runtime.interventions.instructions import PromptEdit
from handoff_trace.runtime.interventions.prompts import put_back

PLAN = 'First look at the "edge" proxy\nand at its pool of connections. Then restart the cache and page the owner.'
CUT = PLAN[:45]


def restored(prompt, kept=CUT, whole=PLAN, source="", made=(), **edit):
    request = ModelRequest(APIS["openai_chat"], "", {"model": "m", "messages": [{"role": "user", "content": prompt}]})
    edit = edit or {"cuts": (Remnant(kept, whole),), "least_kept": 20}
    return put_back(request, PromptEdit(step="executor", **edit), source, made).body["messages"][0]["content"]


@pytest.mark.parametrize("marker", ["", "...", " …", "... [truncated]", " (58 characters omitted)"])
def test_the_whole_text_takes_the_place_of_its_remnant_and_its_marker(marker):
    assert restored(f"Plan: {CUT}{marker}\nGo (now).") == f"Plan: {PLAN}\nGo (now)."


@pytest.mark.parametrize("kept", [PLAN[:14], PLAN[-16:]])
def test_a_space_at_the_cut_is_not_left_behind(kept):
    assert kept != kept.strip()
    assert restored(f"Plan: {kept}\nGo.", kept) == f"Plan: {PLAN}\nGo."


def test_a_text_without_its_middle_is_not_given_its_end_twice():
    head, tail = PLAN[:30], PLAN[-30:]
    assert restored(f"Plan: {head}\n..[cut]..\n{tail}\nGo.", kept=head + tail) == f"Plan: {PLAN}\nGo."


def test_it_is_escaped_as_the_remnant_was():
    assert json.loads(restored(json.dumps({"plan": CUT}))) == {"plan": PLAN}


def test_an_indented_remnant_is_found():
    assert restored("Plan:\n  " + CUT.replace("\n", "\n  ") + "\nGo.") == f"Plan:\n  {PLAN}\nGo."


def test_the_sources_own_copy_of_the_remnant_is_left_alone():
    source = f"{CUT} and so on, at length."
    assert restored(f"Plan: {CUT}\nReport: {source}", source=source) == f"Plan: {PLAN}\nReport: {source}"


def test_a_short_remnant_is_not_found_inside_a_word():
    assert restored("Plan: No\nNothing else.", "No", "No. Yes.") == "Plan: No. Yes.\nNothing else."


def test_a_producers_new_text_is_put_back_rather_than_its_recorded_one():
    new = f"{PLAN[:60]} Then do nothing."
    assert restored(f"Plan: {CUT}", made=[new]) == f"Plan: {new}"


def test_what_never_arrived_is_added_at_the_end_once():
    once = restored("Go.", addition=PLAN, label="plan")
    assert once == restored(once, addition=PLAN, label="plan") == f"Go.\n\nplan:\n{PLAN}"


def test_omitted_facts_follow_their_summary():
    assert restored("Case: Late.\nReply.", addition="No refund.", after="Late.") == "Case: Late.\nNo refund.\nReply."


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("Question: What is 2+2?", "short"),
        ("Question: What is 2+2? And why?", "longer"),
        ("This is no task.", None),
        (f"Subject: {PLAN[:50]}", "plan"),
        ("Go to Oslo for 3 nights.", "object"),
        ("Example: What is 2+2?\nNow: hi", None),
    ],
)
def test_a_text_names_the_one_task_whose_input_it_holds(text, task):
    inputs = {"short": "What is 2+2?", "longer": "What is 2+2? And why?", "word": "hi", "plan": PLAN}
    assert TaskInputs(inputs | {"object": '{"city": "Oslo", "nights": "3"}'}).only_task_in(text) == task
