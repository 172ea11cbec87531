"""Ollama's chat and generate, and the signs that its server cut a prompt."""

import re

from handoff_trace.providers import framing
from handoff_trace.providers.api import Api, ModelReply, ModelRequest, OnServer
from handoff_trace.providers.framing import added_up
from handoff_trace.providers.messages import Json, choice, genai_message, parts_of, texts

_USUAL_WINDOWS = tuple(2**power for power in range(11, 19))
_KEPT_TOKENS = 4
# No tokeniser gets this many characters into the average token of a prompt that it read whole.
_TOO_MANY_CHARS = 5.5


class OllamaChat(Api):
    name, provider = "ollama_chat", "ollama"
    path = re.compile(r"/api/chat$")

    def sampling(self, body: Json) -> Json:
        return body.get("options") or {}

    def is_streamed(self, request: ModelRequest) -> bool:
        return request.body.get("stream") is not False

    def read(self, body: Json) -> ModelReply:
        said = body.get("message") or {"content": body.get("response"), "thinking": body.get("thinking")}
        # The server gives up on a reply that repeats itself, and says only `done: false`.
        reason = body.get("done_reason") or ("unfinished" if body.get("done") is False else None)
        return ModelReply(
            [choice(genai_message(said, "assistant")["parts"], reason)],
            body.get("prompt_eval_count"),
            body.get("eval_count"),
            body.get("prompt_eval_cached_count"),
            load_ms=body["load_duration"] / 1e6 if body.get("load_duration") else None,
        )

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        finished = message["finish_reason"] != "unfinished"
        calls = [
            {"function": {"name": call["name"], "arguments": call["arguments"]}}
            | ({"id": call["id"]} if call["id"] else {})
            for call in parts_of(message, "tool_call")
        ]
        extras = {"thinking": texts(message, "reasoning"), "tool_calls": calls}
        return {
            "model": model,
            "message": {"role": "assistant", "content": texts(message)} | {k: v for k, v in extras.items() if v},
            "done": finished,
            "done_reason": message["finish_reason"] if finished else None,
            "prompt_eval_count": reply.input_tokens,
            "eval_count": reply.output_tokens,
            "load_duration": reply.load_ms and round(reply.load_ms * 1e6),
        }

    def assemble(self, events: list[Json]) -> Json:
        return added_up(events, {"content", "thinking", "response"})

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        return framing.lines(events)


class OllamaGenerate(OllamaChat):
    name = "ollama_generate"
    path = re.compile(r"/api/generate$")
    system, history = ("system",), "prompt"

    def on_server(self, body: Json) -> OnServer:
        return OnServer(is_opaque=bool(body.get("context")))

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        body = super().compose(reply, model)
        said = body.pop("message")
        return body | {"response": said["content"], "thinking": said.get("thinking")}


def overflowed_window(tokens: int, chars: int, window: int | None, kept: object = None) -> int | None:
    """The window that a prompt of `chars` did not fit, going by the tokens that the model read. None if it fitted.

    Ollama cuts a long prompt to the window, or from 0.30.11 to its first `num_keep` tokens and half of the rest:
    2,050 of 4,096, or 2,051 where the model has a start token. If the window is unknown, the usual ones are tried.
    """
    if window and tokens >= window:
        return window
    keep = kept if isinstance(kept, int) and kept >= 0 else _KEPT_TOKENS
    windows = [window] if window else _USUAL_WINDOWS
    halved = (size for size in windows if tokens in {size - (size - keep - start) // 2 for start in (0, 1)})
    return next(halved, None) if chars > tokens * _TOO_MANY_CHARS else None


def window_of(model: str, loaded: Json) -> int | None:
    """The window with which a model is loaded, from the body of `/api/ps`."""
    entries = (
        entry
        for entry in loaded.get("models") or ()
        if entry.get("model", entry.get("name")) in (model, f"{model}:latest")
    )
    return next((entry.get("context_length") for entry in entries), None)
