import inspect
import json

import ollama
import pytest

import handoff_trace as ht
from handoff_trace.spans import keys
from tests.integrations.model_server import ASK, gist, ollama_end, ollama_part
from tests.record.reading import by_name, findings, journal_text

QUICK = {"num_thread": 1, "temperature": 0, "num_predict": 3}


def test_a_chat_is_recorded_with_the_request_as_sent_and_no_credentials(server, calls, store):
    asked = {"function": {"name": "find", "arguments": {"order": 7}}}
    server.give(ollama_end() | {"message": {"role": "assistant", "thinking": "hm", "tool_calls": [asked]}})
    client = ollama.Client(server.url, headers={"authorization": "opensesame"})
    with ht.step("s"):
        response = client.chat("m", ASK, format="json", options={"seed": 1})
    assert type(response) is ollama.ChatResponse
    [call] = calls()
    assert call.request == json.loads(server.requests[0].body)
    assert (call.provider, call.model, call.load_ms, gist(call)) == ("ollama", "m", 3, ("", "stop", 9, 2))
    assert [(c.name, c.arguments) for c in call.replies[0].tool_calls] == [("find", {"order": 7})]
    assert (call.replies[0].reasoning, call.parent_id) == ("hm", by_name(store)["s"].span_id)
    assert "opensesame" not in journal_text(store)


def test_generate_is_recorded_and_loading_a_model_is_not(server, calls):
    server.give({"model": "m", "response": "", "done": True})
    server.give({"model": "m", "response": "again again", "done": False})
    client = ollama.Client(server.url)
    client.generate("m")
    client.generate("m", "Say it.", system="Be brief.")
    [call] = calls()
    assert [(m.role, m.text) for m in call.messages] == [("system", "Be brief."), ("user", "Say it.")]
    assert gist(call) == ("again again", "unfinished", None, None)


def test_a_stream_is_one_call_whether_it_is_finished_or_left(server, calls):
    server.give_lines(ollama_part("In "), ollama_part("transit"), ollama_end())
    server.give_lines(ollama_part("In "))
    client = ollama.Client(server.url)
    client.chat("m", ASK, stream=True)
    stream = client.chat("m", ASK, stream=True)
    assert inspect.isgenerator(stream)
    assert [part.message.content for part in stream] == ["In ", "transit", ""]
    next(client.chat("m", ASK, stream=True))
    whole, left = calls()
    assert (gist(whole), gist(left)) == (("In transit", "stop", 9, 2), ("In ", None, None, None))
    assert [call.span.attributes.get(keys.LLM_ABANDONED) for call in (whole, left)] == [None, True]


async def test_async_calls_and_streams_are_recorded(server, calls):
    server.give(ollama_end("Here"))
    server.give_lines(ollama_part("In "), ollama_end("transit"))
    async with ollama.AsyncClient(server.url) as client:
        await client.chat("m", ASK)
        assert [part.message.content async for part in await client.chat("m", ASK, stream=True)] == ["In ", "transit"]
    assert [gist(call) for call in calls()] == [("Here", "stop", 9, 2), ("In transit", "stop", 9, 2)]


def test_errors_pass_through_and_fail_the_call(server, calls):
    server.give({"error": "model not found"}, 404)
    server.give_lines(ollama_part("In "), {"error": "out of memory"})
    client = ollama.Client(server.url)
    with pytest.raises(ollama.ResponseError, match="not found"):
        client.chat("m", ASK)
    with pytest.raises(ollama.ResponseError, match="memory"):
        list(client.chat("m", ASK, stream=True))
    assert [(call.status, call.reply) for call in calls()] == [("failed", ""), ("failed", "In ")]


def test_a_call_inside_a_marked_call_is_counted_once(server, calls):
    server.give(ollama_end("theirs"))
    with ht.llm_call({"model": "mine", "messages": ASK}) as call:
        ollama.Client(server.url).chat("m", ASK)
        call.reply("mine")
    assert [(call.model, call.reply) for call in calls()] == [("mine", "mine")]


def test_the_server_is_asked_for_its_window_once_and_only_after_a_long_prompt(server, calls):
    client, long = ollama.Client(server.url), [{"role": "user", "content": "word " * 300}]
    server.give(ollama_end())
    server.give(ollama_end(prompt_eval_count=256))
    server.give({"models": [{"name": "m:latest", "context_length": 256}]})
    server.give(ollama_end(prompt_eval_count=255))
    for messages in (ASK, long, long):
        client.chat("m", messages)
    assert [request.path for request in server.requests] == ["/api/chat", "/api/chat", "/api/ps", "/api/chat"]
    assert [(call.context_window, call.overflow) for call in calls()] == [(None, False), (256, True), (256, False)]


@pytest.mark.live
async def test_real_calls_are_recorded_as_the_program_saw_them(ollama_server, calls):
    client, model = ollama.Client(ollama_server.url), ollama_server.model
    reply = client.chat(model, ASK, options=QUICK)
    streamed = "".join(part.response for part in client.generate(model, "Count:", options=QUICK, stream=True))
    async with ollama.AsyncClient(ollama_server.url) as other:
        awaited = await other.chat(model, ASK, options=QUICK)
    first, second, third = calls()
    assert gist(first) == (reply.message.content, "length", reply.prompt_eval_count, 3)
    assert (second.reply, third.reply) == (streamed, awaited.message.content)


@pytest.mark.live
def test_a_real_overflow_is_reported_and_a_prompt_that_fits_is_not(ollama_server, calls, store):
    turn = {"role": "user", "content": " ".join(f"item {n}" for n in range(30))}
    prompts = {
        "fits": [turn],
        "one": [turn | {"content": turn["content"] * 8}],
        "many": [turn, turn | {"role": "assistant"}] * 6 + [turn],
    }
    for name, messages in prompts.items():
        with ht.task(name):
            ollama.Client(ollama_server.url).chat(ollama_server.model, messages, options=QUICK | {"num_ctx": 256})
    assert [call.context_window for call in calls()] == [256] * 3
    assert {f.task for f in findings(store) if f.kind == "context_overflow"} == {"one", "many"}
