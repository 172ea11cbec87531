"""Scripted replies in the wire formats of Ollama and OpenAI, from a server on loopback."""

import json

import pytest

import handoff_trace as ht
from handoff_trace.dialects.native import read_native
from tests.otlp.mock_endpoint import MockEndpoint
from tests.record.reading import spans

ASK = [{"role": "user", "content": "Where is order 7?"}]


class ModelServer(MockEndpoint):
    def give(self, body, status=200):
        self.answers.append((status, {"Content-Type": "application/json"}, json.dumps(body).encode()))

    def give_lines(self, *parts):
        self.answers.append((200, {}, "".join(f"{json.dumps(part)}\n" for part in parts).encode()))

    def give_events(self, *events):
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        self.answers.append((200, {"Content-Type": "text/event-stream"}, body.encode()))


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def calls(store):
    """Records the test, and gives a function that returns its LLM calls."""
    ht.init(report=False)
    return lambda: [read_native(span) for span in spans(store, "llm")]


def ollama_part(text="", **more):
    return {"model": "m", "message": {"role": "assistant", "content": text}, "done": False} | more


def ollama_end(text="", **more):
    counts = {"prompt_eval_count": 9, "eval_count": 2, "load_duration": 3_000_000}
    return ollama_part(text, done=True, done_reason="stop", **counts) | more


def completion(message, reason="stop"):
    return {
        "id": "1",
        "object": "chat.completion",
        "model": "m",
        "created": 0,
        "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11},
    }


def chunk(delta, reason=None):
    choices = [{"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}]
    return {"id": "1", "object": "chat.completion.chunk", "model": "m", "created": 0, "choices": choices}


def gist(call):
    return call.reply, call.finish_reason, call.input_tokens, call.output_tokens
