"""A model on an OpenAI-compatible server, for the built-in pipelines and `ask`."""

from typing import Any

from handoff_runners.errors import ModelMissing
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.server import OPENAI, TIMEOUT_S, Server
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest, essentials
from handoff_trace.providers.messages import Json, genai_message
from handoff_trace.providers.openai_chat import chat_message

# Ollama's options that mean nothing elsewhere. Any other is sent under its own name.
_OLLAMAS_OWN = ("num_ctx", "num_keep", "num_predict")


class Hosted(Source):
    """It takes requests in Ollama's shape, so that a replay file serves either kind of server."""

    provider = "openai"

    def __init__(self, url: str, timeout: float = TIMEOUT_S) -> None:
        self._server = Server(OPENAI, url, timeout)

    @property
    def url(self) -> str:
        return self._server.url

    def default_model(self, place: CallPlace | None = None) -> None:
        return None

    def answer(self, request: Request, place: CallPlace) -> Reply:
        if not request.get("model"):
            raise ModelMissing(f"There is no default model for {self.url}. Name one with --model.")
        body = _chat_request(request, self._server.url == OPENAI.url)
        return self._server.send(ModelRequest(APIS["openai_chat"], "/chat/completions", body))


def live_source(base_url: str | None, timeout: float = TIMEOUT_S) -> Source:
    """The OpenAI-compatible server at that address, with the key in OPENAI_API_KEY. With none, Ollama."""
    return Hosted(base_url, timeout) if base_url else Ollama(timeout)


def _chat_request(request: Request, at_openai: bool) -> Json:
    options = essentials(request.get("options") or {})
    body = {"model": request["model"], "messages": _messages(request["messages"]), "tools": request.get("tools")}
    if options.get("num_predict", 0) > 0:
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer.
        body["max_completion_tokens" if at_openai else "max_tokens"] = options["num_predict"]
    if isinstance(schema := request.get("format"), dict):
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    if isinstance(effort := request.get("think"), str):
        body["reasoning_effort"] = effort
    body |= {name: value for name, value in options.items() if name not in _OLLAMAS_OWN}
    return {name: value for name, value in body.items() if value is not None}


def _messages(given: list[Any]) -> list[Json]:
    """Ollama pairs a tool's result with its call by their order, and this API by an id."""
    messages: list[Json] = []
    unanswered: list[str] = []
    for turn, message in enumerate(given):
        sent = {"role": message.get("role"), "content": message.get("content") or ""}
        if message.get("tool_calls"):
            sent = chat_message(genai_message(message, "assistant"), f"call_{turn}")
            unanswered = [call["id"] for call in sent["tool_calls"]]
        elif sent["role"] == "tool" and unanswered:
            sent["tool_call_id"] = message.get("tool_call_id") or unanswered.pop(0)
        elif images := message.get("images"):
            shown = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}} for data in images]
            sent["content"] = [{"type": "text", "text": sent["content"]}, *shown]
        messages.append(sent)
    return messages
