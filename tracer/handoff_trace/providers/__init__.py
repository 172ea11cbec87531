"""What the requests and replies of each LLM API mean. `api.py` says how to add one."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from handoff_trace.providers.anthropic import Anthropic
from handoff_trace.providers.api import Api, ModelRequest
from handoff_trace.providers.bedrock import BedrockConverse
from handoff_trace.providers.gemini import Gemini
from handoff_trace.providers.ollama import OllamaChat, OllamaGenerate
from handoff_trace.providers.openai_chat import OpenAIChat
from handoff_trace.providers.openai_completions import OpenAICompletions
from handoff_trace.providers.openai_responses import OpenAIResponses
from handoff_trace.providers.parsing import parse_body
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json_attribute

# The first whose path matches reads a request.
_KINDS = (
    OpenAIChat,
    OpenAICompletions,
    OpenAIResponses,
    Anthropic,
    Gemini,
    BedrockConverse,
    OllamaChat,
    OllamaGenerate,
)
APIS: dict[str, Api] = {kind.name: kind() for kind in _KINDS}


def read_request(url: str, content: Callable[[], bytes | str | None]) -> ModelRequest | None:
    """The model call that a POST makes, if it makes one. The content of a request to another path is not looked at."""
    path, _, query = url.partition("?")
    path = unquote(path) + ("?alt=sse" if ":stream" in path and "alt=sse" in query.split("&") else "")
    for api in APIS.values():
        if found := api.path.search(path):
            request = ModelRequest(api, found[0], parse_body(content() or "") or {})
            return request if api.recognises(request) else None
    return None


def request_of(attributes: Mapping[str, Any]) -> ModelRequest | None:
    """The request of a stored call, if it was recorded as its server got it."""
    api = APIS.get(attributes.get(keys.LLM_API, ""))
    if api and isinstance(body := read_json_attribute(attributes, keys.LLM_REQUEST), dict):
        return ModelRequest(api, attributes.get(keys.LLM_PATH, ""), body)
    return None
