"""A live Ollama server."""

import json
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx
import ollama

from handoff_runners.errors import ModelMissing
from handoff_runners.models.source import Place, Reply, Request, Source, ToolCall
from handoff_trace.errors import InputError, ServiceError

T = TypeVar("T")

# A 2 GB download that runs on a laptop's CPU, takes tools and JSON schemas, and has no thinking phase.
DEFAULT_MODEL = "llama3.2:3b"
TIMEOUT_S = 300.0
RETRY_PAUSES_S = (1.0, 4.0)
_PASSING = {408, 429, 500, 502, 503, 504}


class _Overflow(Exception):
    """The server refused a prompt that does not fit its window."""


class Ollama(Source):
    """The server that OLLAMA_HOST names. Nothing is sent until a reply is needed."""

    def __init__(self, timeout: float = TIMEOUT_S) -> None:
        self._timeout = timeout
        self._clients: dict[bool, ollama.Client] = {}

    @property
    def url(self) -> str:
        """The server's address, without any credentials."""
        return str(self._client()._client.base_url.copy_with(userinfo=b"")).rstrip("/")

    def default_model(self, place: Place | None = None) -> str:
        return DEFAULT_MODEL

    def prepare(self, models: set[str]) -> None:
        for model in sorted(models):
            self._attempt(lambda: self._client().show(model), model)  # noqa: B023

    def answer(self, request: Request, place: Place) -> Reply:
        try:
            return self._chat(request, strict=True)
        except _Overflow:
            return self._chat(request, strict=False)

    def _chat(self, request: Request, *, strict: bool) -> Reply:
        def send() -> tuple[ollama.ChatResponse, float]:
            started = time.perf_counter()
            return self._client(strict).chat(**request), (time.perf_counter() - started) * 1000

        response, elapsed_ms = self._attempt(send, request["model"], strict=strict)
        load_ms = (response.load_duration or 0) / 1e6
        calls = response.message.tool_calls or ()
        return Reply(
            response.message.content or "",
            tuple(ToolCall(call.function.name, dict(call.function.arguments)) for call in calls),
            response.message.thinking or "",
            response.prompt_eval_count,
            response.eval_count,
            "unfinished" if response.done is False else response.done_reason,
            round(max(elapsed_ms - load_ms, 0), 1),
            load_ms,
            overflow=not strict,
            context_window=None if strict else self._window(request),
        )

    def _client(self, strict: bool = False) -> ollama.Client:
        if strict not in self._clients:
            try:
                timeout = httpx.Timeout(self._timeout, connect=min(self._timeout, 10))
                hooks = {"request": [_forbid_truncation] if strict else []}
                self._clients[strict] = ollama.Client(timeout=timeout, event_hooks=hooks)
            except (ValueError, httpx.InvalidURL) as error:
                raise InputError(
                    f'OLLAMA_HOST is "{os.environ.get("OLLAMA_HOST")}", which is not an address ({error}). '
                    "Set it to HOST:PORT or a URL."
                ) from None
        return self._clients[strict]

    def _attempt(self, send: Callable[[], T], model: str, *, strict: bool = False) -> T:
        pauses = iter(RETRY_PAUSES_S)
        while True:
            try:
                return send()
            except ollama.ResponseError as error:
                reason = str(error.error)
                if strict and error.status_code == 400 and "context" in reason.lower():
                    raise _Overflow from None
                if error.status_code == 404:
                    raise ModelMissing(self._missing(model)) from None
                problem = f"Ollama at {self.url} answered {error.status_code} for {model}: {reason}"
                if error.status_code not in _PASSING:
                    raise ServiceError(problem) from None
            except (ConnectionError, httpx.ConnectTimeout):
                raise ServiceError(
                    f"No Ollama server answers at {self.url}. Start it with `ollama serve`, or set OLLAMA_HOST. "
                    "`handoff-trace demo` needs no model."
                ) from None
            except httpx.TimeoutException:
                # Not retried: the same prompt would take as long again.
                raise ServiceError(
                    f"{model} gave no reply within {self._timeout:g} s. Raise --timeout, or choose a smaller model."
                ) from None
            except httpx.HTTPError as error:
                problem = f"The connection to Ollama at {self.url} failed: {error or type(error).__name__}"
            except (ValueError, TypeError) as error:
                raise ServiceError(
                    f"The exchange with {self.url} is not in Ollama's format ({str(error).splitlines()[0]}). "
                    "Check OLLAMA_HOST."
                ) from None
            if (pause := next(pauses, None)) is None:
                raise ServiceError(f"{problem} (tried {len(RETRY_PAUSES_S) + 1} times). See the server's log.")
            time.sleep(pause)

    def _missing(self, model: str) -> str:
        try:
            names = sorted(str(entry.model).removesuffix(":latest") for entry in self._client().list().models)
        except (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError):
            return f"The server at {self.url} knows neither {model} nor Ollama's list of models. Check OLLAMA_HOST."
        others = f", or pass --model with one that it has: {', '.join(names)}" if names else "; it has no models yet"
        return f"Ollama at {self.url} has no model {model}. Run `ollama pull {model}`{others}."

    def _window(self, request: Request) -> int | None:
        try:
            loaded = self._client().ps().models
        except (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError):
            loaded = []
        names = (request["model"], f"{request['model']}:latest")
        window = next((entry.context_length for entry in loaded if entry.model in names), None)
        return window or (request.get("options") or {}).get("num_ctx")


def _forbid_truncation(request: httpx.Request) -> None:
    """Ollama cuts an overlong prompt silently unless told not to, and its client has no argument for that."""
    body: dict[str, Any] = json.loads(request.read())
    content = json.dumps(body | {"truncate": False}).encode()
    request.stream = httpx.ByteStream(content)
    request.headers["Content-Length"] = str(len(content))
