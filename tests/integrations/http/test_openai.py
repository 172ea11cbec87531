import json

import openai
import pydantic
import pytest

from handoff_trace.record.recorder import end_recordings
from handoff_trace.spans import keys
from tests.integrations.model_server import ASK, chunk, completion, gist
from tests.record.reading import journal_text

USAGE = chunk({}) | {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}}
PIECES = (chunk({"content": "In "}), chunk({"content": "transit"}, "stop"), USAGE)
RESPONSE = {
    "id": "1",
    "object": "response",
    "status": "completed",
    "error": None,
    "output": [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
        {"type": "function_call", "call_id": "c2", "name": "find", "arguments": '{"order": 7}'},
    ],
    "usage": {"input_tokens": 9, "output_tokens": 2},
}


class Order(pydantic.BaseModel):
    number: int


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.url, api_key="opensesame", max_retries=0) as made:
        yield made


def tools_of(call):
    return [(made.id, made.name, made.arguments) for made in call.replies[0].tool_calls]


def test_a_completion_is_recorded_with_the_request_as_sent_and_no_credentials(server, client, calls, store):
    server.give(completion({"content": "Here"}))
    reply = client.chat.completions.create(
        model="m", messages=ASK, max_tokens=5, extra_body={"top_k": 3}, extra_headers={"x-key": "opensesame"}
    )
    assert type(reply) is openai.types.chat.ChatCompletion
    [call] = calls()
    assert call.request == json.loads(server.requests[0].body)
    assert (call.provider, gist(call)) == ("openai", ("Here", "stop", 9, 2))
    assert "opensesame" not in journal_text(store)


def test_parse_is_recorded_even_when_the_reply_is_too_cut_to_parse(server, client, calls):
    server.give(completion({"content": '{"number": 7}'}))
    server.give(completion({"content": '{"num'}, "length"))
    assert client.chat.completions.parse(model="m", messages=ASK, response_format=Order).choices[0].message.parsed
    with pytest.raises(openai.LengthFinishReasonError):
        client.chat.completions.parse(model="m", messages=ASK, response_format=Order)
    whole, cut = calls()
    assert whole.request["response_format"]["json_schema"]["name"] == "Order"
    assert (cut.status, gist(cut)) == ("ok", ('{"num', "length", 9, 2))


def test_every_way_to_read_a_reply_gives_one_call(server, client, calls):
    completions, request = client.chat.completions, {"model": "m", "messages": ASK}
    for _ in range(3):
        server.give_events(*PIECES)
    server.give(completion({"content": "In transit"}))
    stream = completions.create(**request, stream=True)
    assert type(stream) is openai.Stream
    assert len(list(stream)) == 3
    with completions.stream(**request) as events:
        assert events.get_final_completion().choices[0].message.content == "In transit"
    assert len(list(completions.with_raw_response.create(**request, stream=True).parse())) == 3
    with completions.with_streaming_response.create(**request) as response:
        assert response.parse().id == "1"
    assert [gist(call) for call in calls()] == [("In transit", "stop", 9, 2)] * 4
    assert not any(keys.LLM_ABANDONED in call.span.attributes for call in calls())


def test_streamed_tool_calls_are_put_together(server, client, calls):
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "find", "arguments": '{"ord'}},
        {"index": 1, "id": "b", "function": {"name": "mail", "arguments": ""}},
        {"index": 0, "function": {"arguments": 'er": 7}'}},
        {"index": 1, "function": {"arguments": "{}"}},
        {"index": 0, "id": "c", "function": {"name": "same_index", "arguments": "{}"}},
    ]
    server.give_events(*(chunk({"tool_calls": [piece]}) for piece in pieces), chunk({}, "tool_calls"))
    list(client.chat.completions.create(model="m", messages=ASK, stream=True))
    [call] = calls()
    assert tools_of(call) == [("a", "find", {"order": 7}), ("b", "mail", {}), ("c", "same_index", {})]
    assert call.input_tokens is None


def test_a_stream_that_is_closed_early_or_never_read_is_recorded_as_abandoned(server, client, calls):
    for _ in range(2):
        server.give_events(chunk({"content": "In "}))
    with client.chat.completions.create(model="m", messages=ASK, stream=True) as stream:
        next(stream)
    assert len(calls()) == 1
    unread = client.chat.completions.create(model="m", messages=ASK, stream=True)
    end_recordings()
    assert [(call.reply, call.span.attributes[keys.LLM_ABANDONED]) for call in calls()] == [("In ", True), ("", True)]
    assert len(list(unread)) == 1


def test_the_responses_api_is_recorded_plain_and_streamed(server, client, calls):
    history = [
        *ASK,
        {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "lost"},
    ]
    cut = RESPONSE | {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    server.give(RESPONSE)
    server.give_events(
        {"type": "response.created", "response": RESPONSE | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_text.delta", "delta": "Look"},
        {"type": "response.incomplete", "response": cut},
    )
    assert client.responses.create(model="m", instructions="Be brief.", input=history).output_text == "Looking"
    list(client.responses.create(model="m", input="Hello", stream=True))
    plain, streamed = calls()
    assert [(m.role, m.text) for m in plain.messages] == [
        ("system", "Be brief."),
        ("user", "Where is order 7?"),
        ("assistant", ""),
        ("tool", "lost"),
    ]
    assert (gist(plain), tools_of(plain)) == (("Looking", "tool_calls", 9, 2), [("c2", "find", {"order": 7})])
    assert gist(streamed) == ("Looking", "length", 9, 2)


async def test_async_calls_and_streams_are_recorded(server, calls):
    server.give(completion({"content": "In transit"}))
    server.give_events(*PIECES)
    server.give_events(chunk({"content": "In "}))
    async with openai.AsyncOpenAI(base_url=server.url, api_key="k") as client:
        create = client.chat.completions.create
        await create(model="m", messages=ASK)
        assert len([part async for part in await create(model="m", messages=ASK, stream=True)]) == 3
        async with await create(model="m", messages=ASK, stream=True) as stream:
            await anext(stream)
    assert [gist(call) for call in calls()] == [("In transit", "stop", 9, 2)] * 2 + [("In ", None, None, None)]


def test_errors_pass_through_and_a_retry_is_one_call(server, client, calls):
    server.give({"error": {"message": "maximum context length is 8"}}, 400)
    server.give_events(chunk({"content": "In "}), {"error": {"message": "overloaded"}})
    server.answers.append((503, {"retry-after-ms": "1"}, b""))
    server.give(completion({"content": "Here"}))
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="m", messages=ASK)
    with pytest.raises(openai.APIError, match="overloaded"):
        list(client.chat.completions.create(model="m", messages=ASK, stream=True))
    client.with_options(max_retries=1).chat.completions.create(model="m", messages=ASK)
    refused, broken, retried = calls()
    assert "maximum context length" in refused.error
    assert (broken.error, broken.reply, retried.status, retried.reply) == ("overloaded", "In ", "ok", "Here")


def test_other_requests_are_not_calls(server, client, calls):
    server.give({"data": [{"embedding": [0.5], "index": 0}]})
    assert client.embeddings.create(model="m", input="text").data[0].embedding == [0.5]
    assert not calls()


@pytest.mark.live
def test_real_calls_through_ollamas_compatible_endpoint(ollama_server, calls):
    client = openai.OpenAI(base_url=f"{ollama_server.url}/v1", api_key="unused")
    long = [{"role": "user", "content": "extraordinarily " * 70}]
    reply = client.chat.completions.create(model=ollama_server.model, messages=long, max_tokens=2)
    stream = client.chat.completions.create(
        model=ollama_server.model, messages=ASK, max_tokens=2, stream=True, stream_options={"include_usage": True}
    )
    text = "".join(part.choices[0].delta.content for part in stream if part.choices)
    response = client.responses.create(model=ollama_server.model, input="Hello", max_output_tokens=2)
    plain, streamed, responded = calls()
    assert (plain.reply, plain.input_tokens) == (reply.choices[0].message.content, reply.usage.prompt_tokens)
    assert (plain.provider, plain.overflow) == ("ollama", False)
    assert plain.context_window > plain.input_tokens
    assert (streamed.reply, streamed.output_tokens, responded.reply) == (text, 2, response.output_text)
