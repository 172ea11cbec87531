"""The keys that reach a model or a backend."""

import json

import pytest

from handoff_trace.spans import keys
from tests.otlp.mock_endpoint import MockEndpoint
from tests.viewer import samples
from tests.viewer.driving import LARGE, viewing
from tests.viewer.samples import Script


def cut_plan(store, model):
    plan = samples.plan_for("harbour")
    prompt = f"{plan[:60]}\nWhat was the cause?"
    request = {
        "model": model,
        "messages": [{"role": "user", "content": prompt}],
        "options": {"num_predict": 8, "num_thread": 1},
    }
    attributes = {keys.PROVIDER: "ollama", keys.REQUEST_MODEL: model, keys.LLM_REQUEST: json.dumps(request)}
    with Script(store, "relay") as run, run.task("harbour"):
        run.step("planner", "report", plan)
        run.handoff("planner", "executor", plan, plan[:60])
        run.step(
            "executor", {"plan": plan[:60]}, "It was the weather.", call=(prompt, "It was the weather.", 1, attributes)
        )
    return plan


async def test_r_sends_the_whole_plan_and_diffs_the_replies(store, monkeypatch):
    plan = cut_plan(store, "scripted")
    reply = {"model": "scripted", "message": {"role": "assistant", "content": "It was the winch."}, "done": True}
    with MockEndpoint() as server:
        server.answer = lambda _: (200, {"Content-Type": "application/json"}, json.dumps(reply).encode())
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        async with viewing(store, LARGE) as viewer:
            await viewer.press("n", "r")
            assert "− It was the weather." in viewer.text
            assert "+ It was the winch." in viewer.text
            await viewer.press("m", *"big", "enter")
    chats = [json.loads(request.body) for request in server.requests if request.path == "/api/chat"]
    assert plan in chats[0]["messages"][0]["content"]
    assert (chats[0]["model"], chats[-1]["model"]) == ("scripted", "big")


async def test_r_says_why_a_handoff_without_a_call_cannot_be_replayed(store):
    samples.one_handoff(store, samples.plan_for("bakery"), samples.plan_for("bakery")[:30])
    async with viewing(store) as viewer:
        await viewer.press("n", "r")
        assert viewer.text.splitlines()[2].startswith("│ ! ")


@pytest.mark.live
async def test_r_gets_a_reply_from_a_real_model(store, ollama_server):
    cut_plan(store, ollama_server.model)
    async with viewing(store, LARGE) as viewer:
        await viewer.press("n", "r")
        assert "The reply changed." in viewer.text


async def test_x_exports_the_run_only_once_confirmed_and_reports_a_refusal(store, monkeypatch):
    samples.single(store)
    with MockEndpoint() as endpoint:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.url)
        async with viewing(store) as viewer:
            await viewer.press("x")
            assert endpoint.url in viewer.text
            await viewer.press("enter", "x", "escape")
            assert not endpoint.requests
            await viewer.press("x", "y")
            assert "Sent 10 spans" in viewer.notices
            assert len(endpoint.spans) == 10
            endpoint.answer = lambda _: (400, {}, b"no")
            await viewer.press("x", "y")
            assert "took none" in viewer.notices
