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


CHAT = [
    {"role": role, "content": text}
    for n, town in enumerate(("Leeds", "York", "Bath", "Ely", "Hull"))
    for role, text in (
        ("user", f"Never book a late train. When does the next one leave for {town}?"),
        ("assistant", f"The next train for {town} leaves from platform {n + 1}, at {n + 10} minutes past the hour."),
    )
]
WINDOWS = {
    "the last three messages": lambda sent: sent[-3:],
    "the last two": lambda sent: sent[-2:],
    "the first and the last two": lambda sent: sent[:1] + sent[1:][-2:],
}


@pytest.mark.parametrize("window", WINDOWS)
def test_requests_with_a_sliding_window_are_one_conversation_with_each_call_once_and_as_it_was_sent(
    store, tmp_path, window
):
    sent = [[{"role": "system", "content": "Be brief."}, *WINDOWS[window](CHAT[:n])] for n in range(1, 10, 2)]
    rows = [
        {"messages": messages, "response": reply, "usage": {"output_tokens": 7}}
        for messages, reply in zip(sent, CHAT[1::2], strict=True)
    ]
    imported(store, write(tmp_path / "log.jsonl", rows[:3]))
    (analysis,) = imported(store, write(tmp_path / "log.jsonl", rows))
    assert [prompt(call) for call in analysis.trace.calls] == [[tuple(m.values()) for m in each] for each in sent]
    assert (usage([analysis]).output_tokens, analysis.findings) == (35, [])


def test_a_conversation_that_only_passes_through_anothers_last_words_stays_apart(store, tmp_path):
    rows = [CHAT[:4], [*CHAT[4:6], *CHAT[2:4], *CHAT[6:]]]
    assert sorted(len(each.trace.calls) for each in imported(store, write(tmp_path / "log.jsonl", rows))) == [2, 4]


def test_a_request_that_is_sent_again_adds_one_call_without_the_first_reply(store, tmp_path):
    rows = [CHAT[:2], CHAT[:4], [*CHAT[:3], CHAT[5]]]
    (analysis,) = imported(store, write(tmp_path / "log.jsonl", rows))
    assert [len(call.messages) for call in analysis.trace.calls] == [1, 3, 3]
