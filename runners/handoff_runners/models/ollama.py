"""A live Ollama server."""

import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import httpx
import ollama

from handoff_runners.errors import KeyRefused, ModelMissing
from handoff_runners.models import server
from handoff_runners.models.server import TIMEOUT_S
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.providers import APIS
from handoff_trace.providers.endings import is_too_long
from handoff_trace.providers.framing import read_events
from handoff_trace.providers.ollama import window_of
from handoff_trace.record.guard import warn_once

__all__ = ["DEFAULT_MODEL", "TIMEOUT_S", "Ollama"]

T = TypeVar("T")

# A 2 GB download that runs on a laptop's CPU, takes tools and JSON schemas, and has no thinking phase.
DEFAULT_MODEL = "llama3.2:3b"
# The first release that can be told not to cut a prompt.
_LEAST_VERSION = (0, 12, 6)
_FAILURES = (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError)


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

    def default_model(self, place: CallPlace | None = None) -> str:
        return DEFAULT_MODEL

    def prepare(self, models: set[str]) -> None:
        for model in sorted(models):
            self._attempt(lambda: self._client().show(model), model)  # noqa: B023
        version = self._look_up("/api/version").get("version")
        # A build from source calls itself 0.0.0.
        if version and (0, 0, 0) < tuple(map(int, re.findall(r"\d+", str(version))[:3])) < _LEAST_VERSION:
            warn_once(f"Ollama {version} cuts a long prompt without saying so. Update it to 0.12.6 or later.")

    def answer(self, request: Request, place: CallPlace) -> Reply:
        if request.get("think") is False and "gpt-oss" in request["model"]:
            # It cannot stop thinking, and takes only a level.
            request = {**request, "think": "low"}
        try:
            reply = self._chat(request, strict=True)
        except _Overflow:
            reply = self._chat(request, strict=False)
            window = window_of(request["model"], self._look_up("/api/ps"))
            reply = replace(reply, overflow=True, context_window=window or request.get("options", {}).get("num_ctx"))
        if reply.finish_reason == "length" and reply.thinking and not reply.text:
            warn_once(
                f"{request['model']} spent its whole token limit on thinking, and gave no answer. "
                "Raise the limit with --option num_predict=N, or choose a model that can stop thinking."
            )
        return reply

    def _chat(self, request: Request, *, strict: bool) -> Reply:
        def send() -> tuple[ollama.ChatResponse, float]:
            started = time.perf_counter()
            return self._client(strict).chat(**request), (time.perf_counter() - started) * 1000

        response, elapsed_ms = self._attempt(send, request["model"], strict=strict)
        return Reply.read(APIS["ollama_chat"].read(response.model_dump()), elapsed_ms)

    def _client(self, strict: bool = False) -> ollama.Client:
        if strict not in self._clients:
            try:
                timeout = httpx.Timeout(self._timeout, connect=min(self._timeout, 10))
                hooks = {"request": [_forbid_truncation] if strict else [], "response": [_refuse_unless_signed_in]}
                self._clients[strict] = ollama.Client(timeout=timeout, event_hooks=hooks)
            except (ValueError, httpx.InvalidURL) as error:
                raise InputError(
                    f'OLLAMA_HOST is "{os.environ.get("OLLAMA_HOST")}", which is not an address ({error}). '
                    "Set it to HOST:PORT or a URL."
                ) from None
        return self._clients[strict]

    def _attempt(self, send: Callable[[], T], model: str, *, strict: bool = False) -> T:
        pauses = iter(server.RETRY_PAUSES_S)
        while True:
            try:
                return send()
            except ollama.ResponseError as error:
                reason = str(error.error)
                if strict and error.status_code == 400 and is_too_long(reason):
                    raise _Overflow from None
                if error.status_code == 404:
                    raise ModelMissing(self._missing(model)) from None
                problem = f"Ollama at {self.url} answered {error.status_code} for {model}: {reason}"
                if error.status_code not in server.PASSING:
                    raise ServiceError(problem) from None
            except (ConnectionError, httpx.ConnectTimeout):
                raise ServiceError(
                    f"No Ollama server answers at {self.url}. Start it with `ollama serve`, or set OLLAMA_HOST."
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
                raise ServiceError(f"{problem} (tried {len(server.RETRY_PAUSES_S) + 1} times). See the server's log.")
            time.sleep(pause)

    def _missing(self, model: str) -> str:
        try:
            names = sorted(str(entry.model).removesuffix(":latest") for entry in self._client().list().models)
        except _FAILURES:
            return f"The server at {self.url} knows neither {model} nor Ollama's list of models. Check OLLAMA_HOST."
        others = f", or pass --model with one that it has: {', '.join(names)}" if names else "; it has no models yet"
        return f"Ollama at {self.url} has no model {model}. Run `ollama pull {model}`{others}."

    def _look_up(self, path: str) -> dict[str, Any]:
        """What the server says there, asked with the client's key. Nothing if it will not say."""
        try:
            return next(iter(read_events(self._client()._client.get(path).content)), {})
        except (*_FAILURES, KeyRefused):
            return {}


def _refuse_unless_signed_in(response: httpx.Response) -> None:
    """The client would keep only the word "unauthorized", and not the address at which to sign in."""
    if response.status_code == 401:
        address = next((each.get("signin_url") for each in read_events(response.read())), None)
        how = f"Sign in at {address}" if address else "Run `ollama signin`"
        raise KeyRefused(f"Ollama wants you signed in for this model. {how}, or set OLLAMA_API_KEY.")


def _forbid_truncation(request: httpx.Request) -> None:
    """Ollama cuts an overlong prompt silently unless told not to, and its client has no argument for that."""
    body: dict[str, Any] = json.loads(request.read())
    content = json.dumps(body | {"truncate": False}).encode()
    request.stream = httpx.ByteStream(content)
    request.headers["Content-Length"] = str(len(content))
