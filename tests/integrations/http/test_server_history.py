"""What a model saw, where its server keeps or edits the conversation."""

import itertools

import httpx
import pytest

import handoff_trace as ht
from handoff_trace.dialects import read_trace
from handoff_trace.dialects.history import CLEARED
from tests.record.reading import spans

_numbers = itertools.count()


@pytest.fixture
def post(server, calls):
    def send(path, reply, **body):
        """Returns the reply's id."""
        server.give({"id": (identity := f"id{next(_numbers)}")} | reply)
        httpx.post(f"{server.url}{path}", json={"model": "m"} | body)
        return identity

    return send


def last_call(store):
    stored = spans(store)
    last = [span for span in stored if span.name == "chat m"][-1]
    return read_trace([span for span in stored if span.trace_id == last.trace_id]).calls[-1]


def seen(call):
    return [message.text for message in call.messages]


def response(*more):
    return {"status": "completed", "output": [{"type": "message", "role": "assistant", "content": "Yes."}, *more]}


APIS = {
    "/v1/responses": (response(), lambda text, last: {"input": text, "previous_response_id": last}),
    "/v1beta/interactions": (
        {"status": "completed", "steps": [{"type": "model_output", "content": [{"type": "text", "text": "Yes."}]}]},
        lambda text, last: {"input": text, "previous_interaction_id": last},
    ),
    "/v1/messages": (
        {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"},
        lambda text, last: {"messages": [{"role": "user", "content": text}], "thread": {"previous_message_id": last}},
    ),
}


@pytest.mark.parametrize("path", APIS)
@pytest.mark.parametrize("in_one_trace", [True, False])
def test_a_call_that_goes_on_from_a_reply_saw_that_replys_history(post, store, path, in_one_trace):
    reply, body = APIS[path]
    with ht.task("first"):
        first = post(path, reply, **body("One?", None))
        if in_one_trace:
            post(path, reply, **body("Two?", first))
    if not in_one_trace:
        with ht.task("second"):
            post(path, reply, **body("Two?", first))
    assert (seen(call := last_call(store)), call.partial) == (["One?", "Yes.", "Two?"], False)
    with ht.task("third"):
        post(path, reply, **body("Three?", "from another day"))
    assert (seen(call := last_call(store)), call.partial) == (["Three?"], True)


@pytest.mark.parametrize("in_one_trace", [True, False])
def test_the_server_keeps_a_system_message_of_the_input_and_forgets_the_instructions(post, store, in_one_trace):
    items = [{"role": "developer", "content": "Never refund."}, {"role": "user", "content": "One?"}]
    with ht.task("first"):
        last = post("/v1/responses", response(), instructions="Be brief.", input=items)
        last = post("/v1/responses", response(), input="Two?", previous_response_id=last)
        if in_one_trace:
            post("/v1/responses", response(), instructions="Be kind.", input="Three?", previous_response_id=last)
    if not in_one_trace:
        with ht.task("second"):
            post("/v1/responses", response(), instructions="Be kind.", input="Three?", previous_response_id=last)
    assert seen(last_call(store)) == ["Be kind.", "Never refund.", "One?", "Yes.", "Two?", "Yes.", "Three?"]


@pytest.mark.parametrize(("created", "is_partial"), [({}, False), ({"items": ["Earlier."]}, True), (None, True)])
def test_a_conversation_is_whole_if_it_began_here_and_empty(post, store, created, is_partial):
    with ht.task("t"):
        name = f"old{next(_numbers)}" if created is None else post("/v1/conversations", {}, **created)
        for text in ("One?", "Two?"):
            post("/v1/responses", response(), input=text, conversation=name)
    assert (seen(call := last_call(store)), call.partial) == (["One?", "Yes.", "Two?"], is_partial)


def test_a_prompt_after_a_compaction_that_only_the_server_can_read_is_partial(post, store):
    compaction = {"type": "compaction", "encrypted_content": "gAAAA"}
    with ht.task("t"):
        first = post("/v1/responses", response(compaction), input="One?")
        assert not last_call(store).partial
        post("/v1/responses", response(), input="Two?", previous_response_id=first)
        assert last_call(store).partial
        post("/v1/responses", response(), input=[compaction])
        assert last_call(store).partial


def test_results_that_the_server_cleared_were_not_seen(post, store):
    messages = []
    for name in ("memory", "search", "lookup"):
        messages.append({"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": name, "input": {}}]})
        messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "content": name}]})
    reply = APIS["/v1/messages"][0] | {"context_management": {"applied_edits": [{"cleared_tool_uses": 1}]}}
    post("/v1/messages", reply, messages=messages, context_management={"edits": [{"exclude_tools": ["memory"]}]})
    assert list(filter(None, seen(last_call(store)))) == ["memory", CLEARED, "lookup"]
