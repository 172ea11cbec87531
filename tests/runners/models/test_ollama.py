import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_runners.errors import ModelMissing
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.source import CallPlace
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.model.trace import ToolCall
from tests.runners.mock_server import Raw, stop

HERE = CallPlace("task", "step")


def request(text="hi", model="tiny", **rest):
    return {"model": model, "messages": [{"role": "user", "content": text}], **rest}


def test_the_server_is_told_not_to_cut_the_prompt(server):
    reply = Ollama().answer(request("é" * 50), HERE)
    assert (reply.text, reply.input_tokens, reply.output_tokens, reply.overflow) == ("ok", 20, 5, False)
    assert server.chats[0]["truncate"] is False
    assert server.chats[0]["messages"][0]["content"] == "é" * 50


def test_a_refused_prompt_is_an_overflow_and_is_sent_again(server):
    server.in_turn(Raw(400, {"error": "the input length exceeds the context length"}), "cut")
    reply = Ollama().answer(request(), HERE)
    assert (reply.text, reply.overflow, reply.context_window) == ("cut", True, 64)
    assert ["truncate" in chat for chat in server.chats] == [True, False]


def test_another_refusal_is_no_overflow_and_is_not_retried(server):
    server.in_turn(Raw(400, {"error": "tiny does not support tools"}))
    with pytest.raises(ServiceError, match="does not support tools"):
        Ollama().answer(request(), HERE)
    assert len(server.chats) == 1


@pytest.mark.parametrize("failure", [Raw(503, {"error": "busy"}), Raw(None)])
def test_a_passing_failure_is_retried(server, failure):
    server.in_turn(failure, failure, "at last")
    assert Ollama().answer(request(), HERE).text == "at last"


def test_retries_are_bounded(server):
    server.in_turn(Raw(503, {"error": "busy"}))
    with pytest.raises(ServiceError, match=r"busy \(tried 3 times\)"):
        Ollama().answer(request(), HERE)
    assert len(server.chats) == 3


def test_a_slow_reply_times_out(server):
    server.in_turn(Raw(200, {}, delay=2))
    with pytest.raises(ServiceError, match="--timeout"):
        Ollama(timeout=0.2).answer(request(), HERE)


def test_a_stopped_server_is_named_with_the_fix(server):
    stop(server)
    with pytest.raises(ServiceError, match=f"{server.url}.*`ollama serve`"):
        Ollama().prepare({"tiny"})


def test_a_missing_model_lists_the_installed_ones(server):
    with pytest.raises(ModelMissing, match=r"`ollama pull huge`.*llama3.2:3b, tiny"):
        Ollama().prepare({"huge"})


@pytest.mark.parametrize("body", ["<html>", "[]", "{}"])
def test_another_kind_of_server_is_recognised(server, body):
    server.in_turn(Raw(200, body))
    with pytest.raises(ServiceError, match=r"did not answer with a model's reply.*OLLAMA_HOST"):
        Ollama().answer(request(), HERE)


def test_a_malformed_host_is_bad_input(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:port")
    with pytest.raises(InputError, match="OLLAMA_HOST"):
        Ollama().prepare({"tiny"})


def test_a_password_in_the_host_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.replace("//", "//me:hunter2@"))
    assert Ollama().url == server.url


def test_a_reply_that_the_server_gave_up_on_is_unfinished_with_unknown_tokens(server):
    server.in_turn(Raw(200, {"message": {"role": "assistant", "content": "a a a"}, "done": False}))
    reply = Ollama().answer(request(), HERE)
    assert (reply.text, reply.finish_reason, reply.input_tokens) == ("a a a", "unfinished", None)


def test_loading_the_model_is_kept_out_of_latency(server):
    message = {"role": "assistant", "content": "ok"}
    server.in_turn(Raw(200, {"message": message, "done": True, "load_duration": 60 * 10**9}))
    reply = Ollama().answer(request(), HERE)
    assert (reply.load_ms, reply.latency_ms) == (60_000, 0)


def test_tools_go_out_and_tool_calls_come_back(server):
    server.in_turn({"content": "", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}]})
    reply = Ollama().answer(request(tools=[{"type": "function", "function": {"name": "add"}}]), HERE)
    assert reply.tool_calls == (ToolCall(None, "add", {"a": 1}),)
    assert server.chats[0]["tools"][0]["function"]["name"] == "add"
    Ollama().answer({"model": "tiny", "messages": [reply.message]}, HERE)
    assert server.chats[1]["messages"][0]["tool_calls"] == reply.message["tool_calls"]


def test_threads_get_their_own_replies(server):
    server.reply = lambda body: body["messages"][0]["content"]
    source = Ollama()
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda n: source.answer(request(str(n)), HERE).text, range(16)))
    assert texts == [str(n) for n in range(16)]


@pytest.mark.live
def test_a_real_model_keeps_to_a_schema_and_stops_at_its_limit(ollama_server):
    options = {"temperature": 0, "num_thread": 1, "num_predict": 30}
    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
    reply = Ollama().answer(request("Sky colour, as JSON.", ollama_server.model, format=schema, options=options), HERE)
    assert json.loads(reply.text)["colour"] in ("red", "blue")
    assert reply.input_tokens > 0
    assert not reply.overflow
    cut = Ollama().answer(request("Tell a story.", ollama_server.model, options=options | {"num_predict": 3}), HERE)
    assert (cut.finish_reason, cut.output_tokens) == ("length", 3)


@pytest.mark.live
def test_a_real_server_reveals_that_it_would_drop_old_messages(ollama_server):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Note {n}. " * 20} for n in range(9)]
    options = {"num_ctx": 256, "num_predict": 1, "num_thread": 1}
    reply = Ollama().answer({"model": ollama_server.model, "messages": messages, "options": options}, HERE)
    assert (reply.overflow, reply.context_window) == (True, 256)
