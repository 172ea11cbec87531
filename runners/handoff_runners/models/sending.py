"""Sending a recorded request again. It goes where this machine's variables say, never where the trace does."""

from dataclasses import replace

from handoff_runners.models.hosted import Hosted
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.server import ANTHROPIC, BEDROCK, GEMINI, OLLAMA, OPENAI, TIMEOUT_S, Server, Vendor
from handoff_runners.models.source import CallPlace, Reply
from handoff_trace.errors import InputError
from handoff_trace.providers.api import ModelRequest, essentials

_VENDORS = {"openai": OPENAI, "ollama": OLLAMA, "anthropic": ANTHROPIC, "gcp.gemini": GEMINI, "aws.bedrock": BEDROCK}
# With these a server would act for itself, or add to what it keeps for the user.
_SIDE_EFFECTS = ("mcp_servers", "web_search_options", "container", "conversation", "store")
_FUNCTION_KEYS = frozenset({"function", "parameters", "input_schema", "functionDeclarations", "function_declarations"})


def address_for(request: ModelRequest, provider: str | None) -> str:
    """Where `send` would send it, to be shown first. `provider` is the recorded call's. Raises InputError."""
    return _destination(request, provider, TIMEOUT_S).url


def send(request: ModelRequest, provider: str | None, timeout: float = TIMEOUT_S) -> Reply:
    """The model's new reply. A tool call is returned and never run, and the server's own tools are left out."""
    body = {name: value for name, value in request.body.items() if name not in _SIDE_EFFECTS}
    if isinstance(tools := body.get("tools"), list):
        body["tools"] = [tool for tool in tools if isinstance(tool, dict) and not _FUNCTION_KEYS.isdisjoint(tool)]
    dropped = () if body.get("tools") else ("tool_choice", "parallel_tool_calls")
    # Ollama's options on how to run are kept: the user may have given them just now.
    body = {name: body[name] for name in essentials(body) if name not in dropped}
    destination = _destination(request, provider, timeout)
    if isinstance(destination, Server):
        return destination.send(replace(request, body=body))
    return destination.answer(body, CallPlace("", ""))


def _destination(request: ModelRequest, provider: str | None, timeout: float) -> Server | Hosted | Ollama:
    api, provider = request.api, (provider or "").lower()
    if (
        not api.path.fullmatch(request.path)
        or ".." in request.path
        or ":rawpredict" in request.path.lower().replace("stream", "")
    ):
        raise InputError(f"A call to {request.path} cannot be sent again. Run `ablate` on the whole program instead.")
    vendor = BEDROCK if request.path.startswith("/model/") else _VENDORS[api.provider]
    if vendor not in (OPENAI, OLLAMA):
        return Server(vendor, _required(vendor), timeout)
    if api.name == "ollama_chat":
        # `ask` records this shape on a hosted model too.
        return Hosted(_required(OPENAI), timeout) if provider == "openai" else Ollama(timeout)
    # Only a call that went to OpenAI goes there without being told to.
    url = OPENAI.configured_url if vendor is OPENAI and provider != "ollama" else None
    if url and (url != OPENAI.url or provider == "openai"):
        return Server(OPENAI, url, timeout)
    return Server(OLLAMA, Ollama().url + ("/v1" if vendor is OPENAI else ""), timeout)


def _required(vendor: Vendor) -> str:
    if url := vendor.configured_url:
        return url
    raise InputError(f"There is no server to send the call to. Set {vendor.key_variables[0]} or {vendor.url_variable}.")
