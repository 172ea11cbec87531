"""Telling a model call that no provider reads from any other request, so that it is named under "Not seen"."""

import json
import re
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

# No other service has these.
_MODEL_PATH = re.compile(
    r"/chat/completions$|:(?:g|streamG)enerateContent$|/converse(?:-stream)?$|/invoke-with-response-stream$"
    r"|/threads/(?:[^/]+/)?runs(?:/[^/]+/submit_tool_outputs)?$|/v1/messages/batches$|:batchGenerateContent$"
    r"|/agentAliases/.+/text$|/retrieveAndGenerate(?:Stream)?$|/flows/[^/]+/aliases/[^/]+$|/harnesses/invoke$"
    r"|/invoke-with-bidirectional-stream$"
)
_LIKELY_PATH = re.compile(
    r"chat|complet|generat|invo[kc]|predict|infer|responses|conversation|/models?/", re.IGNORECASE
)
# A model may answer these, and it writes no text that a later step could lose.
_NO_TEXT = re.compile(
    r"embed|rerank|/rank|moderat|classif|count[-_]?tokens|input_tokens|tokeniz|/images?\b|imagen|/audio|speech|/videos?\b"
    r"|feature-extraction|guardrail|cachedContents|/api/(?:show|pull)|fine[-_]tun|/assistants|/prompts|/traces|/runs/"
    r"|/model/(?:\w+\.)?(?:stability|amazon\.nova-canvas|amazon\.titan-image)",
    re.IGNORECASE,
)
_PROMPTS = ("messages", "contents", "prompt", "input", "inputs", "message", "inputText", "instances", "chat_history")
_HAS_PROMPT = re.compile("|".join(f'"{key}"' for key in _PROMPTS).encode())
_MODELS = frozenset({"model", "model_id", "modelId", "agent_id"})
# Only a request to a model has one of these.
_SURE_KEYS = frozenset(
    {"temperature", "top_p", "max_tokens", "max_new_tokens", "max_gen_len", "max_tokens_to_sample", "n_predict"}
    | {"maxOutputTokens", "inferenceConfig", "generationConfig", "textGenerationConfig", "sampling_params"}
    | {"foundationModel"}
)
_MODEL_SOCKET = re.compile(r"/(?:responses|realtime|interactions)(?::\w+)?/?$|BidiGenerateContent|LlmBidiService")
_MODEL_METHOD = re.compile(r"/(?:Stream)?GenerateContent$|/Generate(?:Text|Message)$|\.Chat/GetCompletion")
_ID = re.compile(r"(?<=/)(?=[^/.]*\d{2})[^/.]{16,}(?=/|$)")


def unread_call(url: str, content: Callable[[], bytes | str | None]) -> str | None:
    """For a POST that `read_request` does not read: a phrase for "Not seen" if it looks like a model call.

    It needs a prompt, and either a setting such as "temperature" or two lesser signs, such as a model's name and roles.
    """
    path = unquote(urlsplit(url).path)
    is_call = _MODEL_PATH.search(path) or (not _NO_TEXT.search(path) and _asks_a_model(path, content()))
    return f"model calls to {_place(url)}, whose requests are not read" if is_call else None


def unread_socket(url: str) -> str | None:
    """A phrase for "Not seen", if a WebSocket at this address is a model's."""
    return f"model calls over a WebSocket to {_place(url)}" if _MODEL_SOCKET.search(urlsplit(url).path) else None


def unread_method(method: str) -> str | None:
    """A phrase for "Not seen", if this gRPC method is a model's."""
    return f"model calls over gRPC to {method.lstrip('/')}" if _MODEL_METHOD.search(method) else None


def _asks_a_model(path: str, content: bytes | str | None) -> bool:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if not data or not data[:100].lstrip().startswith(b"{") or not _HAS_PROMPT.search(data):
        return False
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return False
    if not any(map(body.get, _PROMPTS)) or _NO_TEXT.search(str(body.get("model"))):
        return False
    nested = (inner for name in ("parameters", "options", "input") if isinstance(inner := body.get(name), dict))
    if any(not _SURE_KEYS.isdisjoint(each) for each in (body, *nested)):
        return True
    # A shop has models too, and a form has inputs.
    first = body["messages"][0] if isinstance(body.get("messages"), list) and body["messages"] else None
    signs = (
        not _MODELS.isdisjoint(body) or "/model" in path,
        bool(_LIKELY_PATH.search(path)),
        (isinstance(first, dict) and "role" in first) or "prompt" in body,
        isinstance(body.get("stream"), bool),
        # Mistral's, where a later turn names no model.
        path.startswith("/v1/conversations/") and "inputs" in body,
    )
    return sum(signs) >= 2


def _place(url: str) -> str:
    """The host and the path, without what may be a key or an id."""
    parts = urlsplit(url)
    return f"{parts.hostname or ''}{_ID.sub('…', unquote(parts.path))}"
