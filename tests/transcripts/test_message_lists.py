import json

import pytest

from tests.transcripts.writing import SAMPLES, imported, prompt, usage, write

ANTHROPIC = [
    {"role": "user", "content": "Is booking 5521 paid?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {"booking": 5521}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Paid in full."}]},
    {"role": "assistant", "content": "Yes."},
]
RESPONSES = [
    ANTHROPIC[0],
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"booking": 5521}'},
    {"type": "function_call_output", "call_id": "c1", "output": "Paid in full."},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Yes."}]},
]
FORMS = {
    "a list": json.dumps(ANTHROPIC),
    "a list, indented": json.dumps(ANTHROPIC, indent=2),
    "a request": json.dumps({"model": "m", "messages": ANTHROPIC}, indent=2),
    "a list of lists": json.dumps([ANTHROPIC]),
    "a list of requests": json.dumps([{"messages": ANTHROPIC}], indent=1),
    "a message a line": "\n".join(map(json.dumps, ANTHROPIC)),
    "a request a line": "\n".join(json.dumps({"messages": ANTHROPIC[:n]}) for n in (1, 2, 3, 4)),
    "the Responses API's items": json.dumps(RESPONSES),
    "under a key of the team's own": json.dumps({"task": 7, "traj": ANTHROPIC}),
    "input and output": json.dumps({"input": ANTHROPIC[:3], "output": ANTHROPIC[3:]}),
    "a request with its reply's message": json.dumps({"messages": ANTHROPIC[:3], "message": ANTHROPIC[3], "usage": 9}),
    "a message in each row": "\n".join(json.dumps({"ts": 1, "message": each}) for each in ANTHROPIC),
    "rows with a session's id": "\n".join(
        json.dumps({"type": "message", "sessionId": "s"} | each) for each in ANTHROPIC
    ),
    "requests and responses": "\n".join(
        json.dumps({"request": {"messages": ANTHROPIC[:n]}, "response": ANTHROPIC[n]}) for n in (1, 3)
    ),
    "a reply that is logged with more fields at first": "\n".join(
        map(json.dumps, ([ANTHROPIC[0], ANTHROPIC[1] | {"refusal": None}], ANTHROPIC))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_a_conversation_gives_the_same_calls(store, tmp_path, form):
    (tmp_path / "log.json").write_text(FORMS[form])
    (analysis,) = imported(store, tmp_path / "log.json")
    first, second = analysis.trace.calls
    assert first.replies[0].tool_calls[0].arguments == {"booking": 5521}
    assert prompt(second) == [("user", "Is booking 5521 paid?"), ("assistant", ""), ("tool", "Paid in full.")]
    assert analysis.findings == []


def test_a_call_that_nothing_answers_is_a_loss_and_tokens_are_unknown(store):
    analyses = imported(store, SAMPLES / "message_lists.jsonl")
    assert [[(f.kind, f.key) for f in each.findings] for each in analyses] == [[("dropped", "send_refund")], []]
    assert (usage(analyses).llm_calls, usage(analyses).output_tokens) == (4, None)


def test_conversations_that_begin_alike_stay_apart(store, tmp_path):
    other = [*ANTHROPIC[:3], {"role": "assistant", "content": "It is."}]
    analyses = imported(store, write(tmp_path / "log.jsonl", [ANTHROPIC, other, other]))
    assert [len(analysis.trace.calls) for analysis in analyses] == [2, 2, 2]


def test_requests_whose_instructions_tell_the_time_are_one_conversation_with_each_responses_tokens(store, tmp_path):
    counts = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 60}}
    rows = [
        {
            "messages": [{"role": "system", "content": f"It is {n} o'clock."}, *ANTHROPIC[:n]],
            "response": {"choices": [{"message": ANTHROPIC[n]}], "usage": counts},
        }
        for n in (1, 3)
    ]
    used = usage(imported(store, write(tmp_path / "log.jsonl", rows)))
    assert (used.llm_calls, used.input_tokens, used.cached_tokens, used.output_tokens) == (2, 200, 120, 40)


@pytest.mark.parametrize(
    "rows",
    [[{"a": ANTHROPIC, "b": ANTHROPIC}], [each | {"session_id": name} for each in ANTHROPIC for name in "ab"]],
    ids=["by key", "by session"],
)
def test_every_conversation_of_a_file_is_read_apart(store, tmp_path, rows):
    assert [len(each.trace.calls) for each in imported(store, write(tmp_path / "log.jsonl", rows))] == [2, 2]


def test_results_without_ids_answer_their_calls_in_order(store, tmp_path):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("find", "weather")]
    results = [{"role": "tool", "content": text} for text in ("Paid in full.", "Rain all week.")]
    messages = [ANTHROPIC[0], {"role": "assistant", "tool_calls": calls}, *results, ANTHROPIC[3]]
    (analysis,) = imported(store, write(tmp_path / "log.jsonl", [messages]))
    assert [(node.name, node.output) for node in analysis.trace.nodes if node.name in ("find", "weather")] == [
        ("find", "Paid in full."),
        ("weather", "Rain all week."),
    ]
    assert analysis.findings == []
