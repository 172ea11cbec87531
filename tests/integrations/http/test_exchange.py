import gzip
import json

import httpx
import openai
import pytest
import requests

import handoff_trace as ht
from handoff_trace.dialects import read_trace
from handoff_trace.providers import request_of
from handoff_trace.providers.api import Recorded, RequestRefused
from handoff_trace.record.intervention import Intervention, intervening
from handoff_trace.record.recorder import end_recordings
from handoff_trace.spans import keys
from tests.integrations.model_server import ASK, chunk, completion, gist
from tests.record.reading import journal_text, spans

CHAT = {"model": "m", "messages": ASK}


def response(identity, text=None, **more):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}] * bool(text)
    return {"id": identity, "object": "response", "status": "completed", "output": output} | more


class Changing(Intervention):
    def __init__(self, answer=None):
        self.answer = answer

    def request(self, request, call):
        return request.editing(lambda role, text: f"{text} And order 8?")

    def reply(self, request, call):
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.url, api_key="opensesame", max_retries=0) as made:
        yield made


@pytest.mark.parametrize("http", [httpx, requests])
def test_a_call_made_by_hand_is_recorded_without_its_keys(http, server, calls, store):
    server.give({"candidates": [{"content": {"parts": [{"text": "Here"}]}, "finishReason": "STOP"}]})
    url = f"{server.url}/gateway/opensesame/models/m:generateContent?key=opensesame"
    tools = [{"type": "mcp", "headers": {"x": "opensesame"}, "authorization": "opensesame"}]
    http.post(url, json={"contents": [{"parts": [{"text": "Hi"}]}], "tools": tools}, headers={"x-key": "opensesame"})
    [call] = calls()
    assert (call.model, call.messages[0].text, call.reply) == ("m", "Hi", "Here")
    assert "opensesame" not in journal_text(store)
    assert request_of(call.span.attributes).path == "/m:generateContent"


def test_a_compressed_stream_is_read_and_reaches_the_program_as_it_was(server, calls):
    content = gzip.compress(f"data: {json.dumps(chunk({'content': 'Here'}, 'stop'))}\n\n".encode())
    server.answers += [(200, {"Content-Encoding": "gzip"}, content)] * 2
    with httpx.stream("POST", f"{server.url}/chat/completions", json=CHAT) as reply:
        assert b"".join(reply.iter_raw()) == content
    lines = requests.post(f"{server.url}/chat/completions", json=CHAT, stream=True).iter_lines()
    assert b"Here" in b"".join(lines)
    assert [call.reply for call in calls()] == ["Here", "Here"]


def test_retries_are_one_call_and_a_call_that_is_given_up_fails(server, client, calls):
    server.answers += [(429, {"retry-after-ms": "1"}, b"slow down")] * 2
    server.give(completion({"content": "Here"}))
    server.answers += [(503, {"retry-after-ms": "1"}, b"busy")] * 3
    client.with_options(max_retries=2).chat.completions.create(**CHAT)
    with ht.step("s"), pytest.raises(openai.InternalServerError):
        client.with_options(max_retries=2).chat.completions.create(**CHAT)
    assert [(call.error, call.span.attributes[keys.LLM_ATTEMPTS]) for call in calls()] == [
        (None, 3),
        ("HTTP 503: busy", 3),
    ]


def test_a_server_that_is_down_fails_the_call_without_its_url(server, calls):
    def refuse(request):
        raise httpx.ConnectError(f"no route to {request.url}")

    with pytest.raises(httpx.ConnectError):
        httpx.Client(transport=httpx.MockTransport(refuse)).post(f"{server.url}/chat/completions?key=k", json=CHAT)
    end_recordings()
    assert [call.error for call in calls()] == ["ConnectError: no route to (its URL)"]


def test_a_client_that_sends_through_another_makes_one_call(server, calls):
    def forward(request):
        return httpx.Response(200, content=requests.post(str(request.url), data=request.content).content)

    server.give(completion({"content": "Here"}))
    httpx.Client(transport=httpx.MockTransport(forward)).post(f"{server.url}/chat/completions", json=CHAT)
    assert [call.reply for call in calls()] == ["Here"]


def test_a_refused_prompt_is_an_overflow(server, client, calls):
    server.give({"error": "the prompt is longer than the context length currently available to the model"}, 400)
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(**CHAT)
    assert [(call.status, call.overflow) for call in calls()] == [("failed", True)]


def test_a_cut_choice_shows_though_it_is_not_the_first(server, client, calls):
    whole, cut = completion({"content": "Here"}), completion({"content": "He"}, "length")
    server.give(whole | {"choices": whole["choices"] + cut["choices"]})
    client.chat.completions.create(**CHAT, n=2)
    assert [gist(call) for call in calls()] == [("Here\nHe", "length", 9, 2)]


def test_a_request_that_lets_the_server_cut_says_so(server, client, calls):
    for truncation in ("auto", "disabled"):
        server.give(response("r", "Here"))
        client.responses.create(model="m", input="Hi", truncation=truncation)
    assert [call.server_may_cut for call in calls()] == [True, False]


def test_a_background_reply_is_recorded_when_it_is_fetched(server, client, calls):
    for identity, status in (("a", "queued"), ("a", "in_progress")):
        server.give(response(identity, status=status, background=True))
    server.give(response("a", "Here", background=True))
    server.give(response("b", status="queued", background=True))
    reply = client.responses.create(model="m", input="Hi", background=True)
    while reply.status != "completed":
        reply = client.responses.retrieve(reply.id)
    client.responses.create(model="m", input="Never fetched", background=True)
    end_recordings()
    assert [(call.reply, call.finish_reason) for call in calls()] == [("Here", "stop"), ("", "queued")]


def test_a_reply_is_followed_within_its_trace_and_into_another(server, client, calls, store):
    def ask(text, identity, **more):
        server.give(response(identity, text.lower()))
        client.responses.create(model="m", input=text, instructions=identity, **more)

    with ht.task("first"):
        ask("A", "r1")
        ask("B", "r2", previous_response_id="r1")
    with ht.task("second"):
        ask("C", "r3", previous_response_id="r2")
        ask("D", "r4", previous_response_id="r3")
        ask("E", "r5", previous_response_id="elsewhere")
    trace = read_trace([span for span in spans(store) if span.trace_id == calls()[-1].span.trace_id])
    assert [("".join(message.text for message in call.messages), call.partial) for call in trace.calls] == [
        ("r3AaBbC", False),
        ("r4AaBbCcD", False),
        ("r5E", True),
    ]


@pytest.mark.parametrize("http", [httpx, requests])
def test_an_experiments_edit_is_sent_and_recorded(http, server, calls):
    server.give(completion({"content": "Here"}))
    with intervening(Changing()), ht.run("changed"):
        http.post(f"{server.url}/chat/completions", json=CHAT)
    [call] = calls()
    assert call.request == json.loads(server.requests[0].body)
    assert call.messages[0].text == "Where is order 7? And order 8?"


def test_an_experiment_answers_or_refuses_without_the_server(server, client, calls):
    with intervening(Changing(Recorded(completion({"content": "Here"}), ms=12.0))), ht.run("served"):
        assert [part.choices[0].delta.content for part in client.chat.completions.create(**CHAT, stream=True)] == [
            "Here"
        ]
    refusing = intervening(Changing(RequestRefused("No more calls.")))
    with refusing, ht.run("refused"), pytest.raises(openai.BadRequestError, match="No more calls"):
        client.chat.completions.create(**CHAT)
    served, refused = calls()
    assert (served.served, served.latency_ms, served.reply, refused.status) == ("reuse", 12, "Here", "failed")
    assert not server.requests


def test_a_key_that_a_server_quotes_in_its_refusal_is_masked(server, calls, store):
    key = "Vb8nQ2xR7tYw4LmK9sDf"
    server.give({"error": {"message": f"{key} is not valid here"}}, 401)
    httpx.post(f"{server.url}/chat/completions", json=CHAT, headers={"Authorization": f"Bearer {key}"})
    assert [call.error.endswith(" is not valid here") for call in calls()] == [True]
    assert key not in journal_text(store)
