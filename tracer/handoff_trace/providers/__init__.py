"""What the requests and replies of each LLM API mean. `api.py` says how to add one."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from handoff_trace.providers.anthropic import Anthropic
from handoff_trace.providers.api import Api, ModelRequest
from handoff_trace.providers.bedrock import BedrockConverse, BedrockLlama, BedrockNova, HostedChat
from handoff_trace.providers.cohere import Cohere
from handoff_trace.providers.gemini import Gemini
from handoff_trace.providers.gemini_interactions import GeminiInteractions
from handoff_trace.providers.ollama import OllamaChat, OllamaGenerate
from handoff_trace.providers.openai_chat import OpenAIChat, OpenAICompletions
from handoff_trace.providers.openai_responses import OpenAIResponses
from handoff_trace.providers.parsing import parse_body
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_json_attribute

# The first that recognises a request to its path reads it.
_KINDS = (
    OpenAIChat,
    OpenAICompletions,
    OpenAIResponses,
    Anthropic,
    Gemini,
    GeminiInteractions,
    BedrockConverse,
    BedrockNova,
    BedrockLlama,
    HostedChat,
    Cohere,
    OllamaChat,
    OllamaGenerate,
)
APIS: dict[str, Api] = {kind.name: kind() for kind in _KINDS}


def read_request(url: str, content: Callable[[], bytes | str | None]) -> ModelRequest | None:
    """The model call that a POST makes, if it makes one. The content of a request to another path is not looked at."""
    # Mistral's client marks its streams with a fragment.
    path, _, query = url.partition("#")[0].partition("?")
    path = unquote(path) + ("?alt=sse" if ":stream" in path and "alt=sse" in query.split("&") else "")
    body = None
    for api in APIS.values():
        if found := api.path.search(path):
            body = parse_body(content() or "") or {} if body is None else body
            if api.recognises(request := ModelRequest(api, found[0], body)):
                return request
    return None


def request_of(attributes: Mapping[str, Any]) -> ModelRequest | None:
    """The request of a stored call, if it was recorded as its server got it."""
    api = APIS.get(attributes.get(keys.LLM_API, ""))
    if api and isinstance(body := read_json_attribute(attributes, keys.LLM_REQUEST), dict):
        return ModelRequest(api, attributes.get(keys.LLM_PATH, ""), body)
    return None
