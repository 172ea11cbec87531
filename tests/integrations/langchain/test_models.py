import json

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

import handoff_trace as ht
from tests.integrations.model_server import chunk, completion, gist, ollama_end, ollama_part
from tests.record.reading import by_name, journal_text

FIND = {"id": "c1", "name": "find", "args": {"order": 7}}


async def test_each_way_to_call_a_model_is_one_call_under_its_step(calls, store):
    model = FakeListChatModel(responses=["In transit"])
    with ht.step("s"):
        assert type(model.invoke("a")) is AIMessage
        await model.ainvoke("b")
        assert "".join(part.content for part in model.stream("c")) == "In transit"
        assert "".join([part.content async for part in model.astream("d")]) == "In transit"
        model.batch(["e", "f"])
    assert sorted(call.messages[0].text for call in calls()) == list("abcdef")
    step = by_name(store)["s"].span_id
    assert {(call.model, call.parent_id, gist(call)) for call in calls()} == {
        ("FakeListChatModel", step, ("In transit", None, None, None))
    }


def test_roles_tool_calls_and_usage_are_recorded(calls):
    usage = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}
    reply = AIMessage("", tool_calls=[FIND], usage_metadata=usage, response_metadata={"stop_reason": "tool_use"})
    history = [SystemMessage("Be brief."), HumanMessage("Where?"), reply, ToolMessage("lost", tool_call_id="c1")]
    GenericFakeChatModel(messages=iter([reply])).bind(tools=[{"name": "find"}]).invoke(history, stop=["\n"])
    [call] = calls()
    assert [(m.role, m.text) for m in call.messages] == [
        ("system", "Be brief."),
        ("user", "Where?"),
        ("assistant", ""),
        ("tool", "lost"),
    ]
    assert [(made.id, made.name, made.arguments) for made in call.replies[0].tool_calls] == [tuple(FIND.values())]
    assert (gist(call), call.request["tools"], call.request["stop"]) == (
        ("", "tool_calls", 9, 2),
        [{"name": "find"}],
        ["\n"],
    )


async def test_a_model_defined_later_is_traced_and_gets_what_it_always_got(calls):
    class Own(BaseChatModel):
        _llm_type = "own"

        def _generate(self, messages, stop=None, run_manager=None):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(type(run_manager).__name__))])

    assert [part.content for part in Own().stream("a")] == ["CallbackManagerForLLMRun"]
    await Own().ainvoke("b")
    assert [call.reply for call in calls()] == ["CallbackManagerForLLMRun"] * 2


def test_a_cache_hit_is_no_call_and_a_left_or_failed_stream_keeps_its_text(calls):
    model = FakeListChatModel(responses=["abc"], cache=InMemoryCache())
    assert model.invoke("a").content == model.invoke("a").content
    next(FakeListChatModel(responses=["abc"]).stream("a"))
    with pytest.raises(Exception) as caught:
        list(FakeListChatModel(responses=["abc"], error_on_chunk_number=2).stream("a"))
    assert caught.typename == "FakeListChatModelError"
    assert [(call.reply, call.status) for call in calls()] == [("abc", "ok"), ("a", "ok"), ("ab", "failed")]


async def test_a_model_over_a_traced_client_is_counted_once_with_the_request_as_sent(server, calls, store):
    openai = ChatOpenAI(model="m", base_url=server.url, api_key="opensesame", temperature=0)
    ollama = ChatOllama(model="m", base_url=server.url, num_ctx=512)
    server.give(completion({"content": "In transit"}))
    for _ in range(2):
        server.give_events(chunk({"content": "In "}), chunk({"content": "transit"}, "stop"))
    for _ in range(3):
        server.give_lines(ollama_part("In "), ollama_end("transit"))
    for model in (openai, ollama):
        model.invoke("a")
        list(model.stream("b"))
        _ = [part async for part in model.astream("c")]
    assert [call.request for call in calls()] == [json.loads(request.body) for request in server.requests]
    assert [(call.provider, call.reply, call.finish_reason, call.context_window) for call in calls()] == [
        *[("openai", "In transit", "stop", None)] * 3,
        *[("ollama", "In transit", "stop", 512)] * 3,
    ]
    assert "opensesame" not in journal_text(store)


@pytest.mark.live
def test_a_real_model_is_counted_once(ollama_server, calls):
    model = ChatOllama(model=ollama_server.model, base_url=ollama_server.url, num_predict=3, num_thread=1)
    reply = model.invoke("Count to ten.")
    assert [gist(call) for call in calls()] == [(reply.content, "length", reply.usage_metadata["input_tokens"], 3)]
