"""Where a recorded call is sent again: where this machine's variables say, and never to another vendor unasked."""

import ipaddress
import os
from contextlib import suppress

from handoff_runners.models.hosted import Hosted
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.server import ANTHROPIC, BEDROCK, GEMINI, OLLAMA, OPENAI, TIMEOUT_S, Server, Vendor
from handoff_trace.errors import InputError
from handoff_trace.integrations.outbound import server_of
from handoff_trace.model.trace import Call
from handoff_trace.providers.api import ModelRequest
from handoff_trace.spans import keys

_VENDORS = {"openai": OPENAI, "ollama": OLLAMA, "anthropic": ANTHROPIC, "gcp.gemini": GEMINI, "aws.bedrock": BEDROCK}


def destination_of(call: Call, request: ModelRequest, timeout: float = TIMEOUT_S) -> Server | Hosted | Ollama:
    """The address in a trace is someone else's word. It is compared, and never used."""
    api, provider, went_to = request.api, (call.provider or "").lower(), call.span.attributes.get(keys.LLM_SERVER)
    vendor = BEDROCK if request.path.startswith("/model/") else _VENDORS.get(api.provider)
    is_odd = ".." in request.path or ":rawpredict" in request.path.lower().replace("stream", "")
    if not vendor or is_odd or not api.path.fullmatch(request.path):
        raise InputError(f"A call to {request.path} cannot be sent again. Run `ablate` on the whole program instead.")
    if api.name == "ollama_chat" and provider == "openai":
        # `ask` records this shape on a hosted model too.
        return Hosted(_address(OPENAI, went_to), timeout)
    if vendor is OLLAMA:
        return Ollama(timeout) if api.name == "ollama_chat" else Ollama(timeout).server
    if vendor is OPENAI and _is_for_ollama(provider, went_to):
        return Server(OLLAMA, f"{Ollama().url}/v1", timeout)
    return Server(vendor, _address(vendor, went_to), timeout)


def _is_for_ollama(provider: str, went_to: str | None) -> bool:
    """With no other server named, one on this machine may have a prompt from anywhere."""
    if provider == "ollama":
        return True
    if os.environ.get(OPENAI.url_variable) or (OPENAI.key and went_to == server_of(OPENAI.url)):
        return False
    host = (server := server_of(Ollama().url)).rpartition(":")[0]
    with suppress(ValueError):
        return server == went_to or host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _address(vendor: Vendor, went_to: str | None) -> str:
    if url := os.environ.get(vendor.url_variable):
        return url
    if went_to != server_of(vendor.own_url):
        where = f"The call went to {went_to}" if went_to else "The trace does not say which server the call went to"
        raise InputError(f"{where}. Set {vendor.url_variable} to the server that may have its prompt.")
    if not vendor.key:
        raise InputError(f"There is no key for {vendor.own_url}. Set {vendor.key_variables[0]}.")
    return vendor.own_url
