from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ollama import Message
from pydantic import BaseModel

from handoff_tasks import parse_answer
from handoff_trace.model.reply_json import find_json

FIELDS = ("root_cause", "fix")
BODY = '{"root_cause": "disk", "fix": "purge"}'


class Model(BaseModel):
    root_cause: str = "disk"
    fix: list[str] = ["purge"]


@dataclass
class Plain:
    root_cause: str = "disk"
    fix: str = "purge"


@pytest.mark.parametrize(
    "reply",
    [
        BODY,
        BODY.encode(),
        f"```json\n{BODY}\n```",
        f"```json\n{BODY}",
        f"Here's \"the {{answer}} [1]:\n```\n{BODY}\n```\nAnything else? :}}",
        f'<think>maybe {{"root_cause": "dns"}}</think>{BODY}',
        f'maybe {{"root_cause": "dns", "fix": "x"}}</think>{BODY}',
        f'{BODY}<thinking>or {{"root_cause": "dns"}}</thinking>',
        f'You want {{"root_cause": "...", "fix": "..."}}, so: {BODY}',
        f'You want {{"root_cause": ...}}, so: {BODY}',
        f'{{"result": {{"answer": {BODY}}}}}',
        f"[{BODY}]",
        '[{"root_cause": "disk"}, {"fix": "purge"}]',
        '{"Root Cause": " disk ", "FIX": ["purge", null]}',
        '{"rootCause": {"what": "disk"}, "fix": "purge", "note": "<think>"}',
        '{"root_cause": "disk", "fix": ["purge",],}',
        "{'root_cause': 'disk', 'fix': 'purge', 'sure': True, 'why': 'it\\'s \"full\"'}",
        {"root-cause": "disk", "fix": ("purge",)},
        {"answer": Model()},
        Model(),
        Plain(),
        Message(role="assistant", content=BODY),
    ],
)
def test_the_same_answer_is_read_however_it_is_wrapped(reply):
    answer = parse_answer(reply, FIELDS)
    assert (answer.fields, answer.error) == ({"root_cause": "disk", "fix": "purge"}, None)


def test_values_that_are_not_text_keep_their_spelling():
    answer = parse_answer('{"Version": 1.10, "isUp": false, "none": null, "list": ["a", ["b", 2]]}')
    assert answer.fields == {"version": "1.10", "is_up": "false", "none": "", "list": "a; b; 2"}


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("", "empty"),
        (None, "empty"),
        ("The disk was full.", "no JSON object"),
        ('{"details": {"root_cause": "disk"}, "fix": "pur', "cut off"),
        (f"<think>{BODY}", "all thinking"),
        ('{"summary": "disk"}', "none of the fields"),
    ],
)
def test_an_unparsable_reply_says_why(reply, why):
    answer = parse_answer(reply, FIELDS)
    assert answer.fields == {}
    assert why in answer.error


@pytest.mark.parametrize("reply", ["42", 42, '"42"', '["42"]', "<think>41</think> 42", "```\n42\n```", '{"n": 42}'])
def test_bare_text_answers_a_lone_field(reply):
    assert parse_answer(reply, ["total"]).fields == {"total": "42"}


@pytest.mark.parametrize("reply", ['"Hamlet" is my pick, over ["Lear"]', "Use {} for an empty dict", "'Tis 42"])
def test_prose_with_brackets_is_still_a_lone_fields_whole_answer(reply):
    assert parse_answer(reply, ["answer"]).fields == {"answer": reply}


def test_find_json_gives_the_longest_value_with_its_types():
    assert find_json('Not {"a": 1} but {"a": [1.5, null, true]}.') == {"a": [1.5, None, True]}
    assert find_json("Scores: [1, 2, 3]") == [1, 2, 3]
    assert find_json("nothing here") is None


def test_a_value_that_holds_itself_is_read():
    loop = {"fix": ["purge"]}
    loop["fix"].append(loop)
    assert parse_answer(loop, FIELDS).fields == {"fix": "purge"}


@pytest.mark.parametrize("unit", ["{", "[", '{"', '{"a":', '{"a" ', "{'", "<think>", "```", "{ ", "{}", '["\\', "[1] "])
def test_a_hostile_reply_is_reported_as_unparsed(unit):
    assert parse_answer(unit * 20_000, FIELDS).error


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*"{}[]\"':,\\ \n1", '"fix"', "null", "```", "<think>", "</think>"])).map("".join))
def test_any_text_gives_fields_or_an_error(reply):
    for fields in (FIELDS, ["fix"]):
        answer = parse_answer(reply, fields)
        assert bool(answer.fields) != bool(answer.error)
