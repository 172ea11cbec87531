"""A chat completion from the OpenAI-compatible server that the user configured."""

import json
import os
from typing import Any

import httpx

from handoff_runners.models.ollama import TIMEOUT_S
from handoff_runners.models.source import Reply, Request, ToolCall
from handoff_trace.errors import InputError, ServiceError

_OPENAI = "https://api.openai.com/v1"


def configured_url(provider: str | None) -> str | None:
    """OPENAI_BASE_URL; or, for a call that went to OpenAI and a user who has a key, OpenAI's own address."""
    is_openai = (provider or "").lower() == "openai" and os.environ.get("OPENAI_API_KEY")
    return os.environ.get("OPENAI_BASE_URL") or (_OPENAI if is_openai else None)


class OpenAICompatible:
    def __init__(self, url: str, timeout: float = TIMEOUT_S) -> None:
        try:
            self._base = httpx.URL(url)
        except httpx.InvalidURL:
            self._base = httpx.URL()
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise InputError("OPENAI_BASE_URL is not a URL. Write it as http://localhost:8000/v1.")
        self._timeout = timeout
        self.url = str(self._base.copy_with(userinfo=b"", query=None)).rstrip("/")

    def answer(self, request: Request) -> Reply:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        address = self._base.copy_with(path=f"{self._base.path.rstrip('/')}/chat/completions")
        try:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            response = httpx.post(address, json=request, headers=headers, timeout=self._timeout)
        except httpx.TimeoutException:
            raise ServiceError(f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout.") from None
        except (httpx.HTTPError, UnicodeError) as error:
            raise ServiceError(
                f"No server answers at {self.url} ({type(error).__name__}). Start it, or check OPENAI_BASE_URL."
            ) from None
        if not response.is_success:
            advice = {401: "Check OPENAI_API_KEY.", 404: "Check OPENAI_BASE_URL, or name another model with --model."}
            problem = f"{self.url} answered {response.status_code}: {_reason(response)}"
            raise ServiceError(f"{problem} {advice.get(response.status_code, 'See its log.')}")
        try:
            return _reply(response.json()["choices"][0])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ServiceError(f"{self.url} did not answer with a chat completion. Check OPENAI_BASE_URL.") from None


def _reason(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return f"{response.reason_phrase}."


def _reply(choice: Any) -> Reply:
    message = choice["message"]
    calls = tuple(_tool_call(call["function"]) for call in message.get("tool_calls") or ())
    text = message.get("content") or message.get("refusal") or ""
    return Reply(str(text), calls, finish_reason=choice.get("finish_reason"))


def _tool_call(function: Any) -> ToolCall:
    arguments = function.get("arguments") or {}
    try:
        return ToolCall(function["name"], json.loads(arguments) if isinstance(arguments, str) else arguments)
    except ValueError:
        return ToolCall(function["name"], {"unparsed": arguments})
