"""A live Ollama server."""

import os
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import httpx

from handoff_runners.errors import KeyRefused, ModelMissing
from handoff_runners.models.server import OLLAMA, TIMEOUT_S, Server
from handoff_runners.models.source import CallPlace, Reply, Request, Source
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelRequest
from handoff_trace.providers.endings import is_too_long
from handoff_trace.providers.framing import read_events, refusal_in
from handoff_trace.providers.ollama import window_of
from handoff_trace.record.guard import warn_once

# A 2 GB download that runs on a laptop's CPU, takes tools and JSON schemas, and has no thinking phase.
DEFAULT_MODEL = "llama3.2:3b"
# The first release that can be told not to cut a prompt.
_LEAST_VERSION = (0, 12, 6)


class Ollama(Source):
    """The server that OLLAMA_HOST names. Nothing is sent until a reply is needed."""

    def __init__(self, timeout: float = TIMEOUT_S) -> None:
        self._timeout = timeout

    @cached_property
    def server(self) -> Server:
        import ollama

        try:
            return Server(OLLAMA, str(ollama.Client()._client.base_url), self._timeout)
        except (ValueError, httpx.InvalidURL) as error:
            raise InputError(
                f'OLLAMA_HOST is "{os.environ.get("OLLAMA_HOST")}", which is not an address ({error}). '
                "Set it to HOST:PORT or a URL."
            ) from None

    @property
    def url(self) -> str:
        return self.server.url

    def default_model(self, place: CallPlace | None = None) -> str:
        return DEFAULT_MODEL

    def prepare(self, models: set[str]) -> None:
        for model in sorted(models):
            if not (response := self._post("/api/show", {"model": model})).is_success:
                raise self.server.refusal(response)
        version = self._look_up("/api/version").get("version")
        # A build from source calls itself 0.0.0.
        if version and (0, 0, 0) < tuple(map(int, re.findall(r"\d+", str(version))[:3])) < _LEAST_VERSION:
            warn_once(f"Ollama {version} cuts a long prompt without saying so. Update it to 0.12.6 or later.")

    def answer(self, request: Request, place: CallPlace) -> Reply:
        body = {**request, "stream": False}
        if body.get("think") is False and "gpt-oss" in body["model"]:
            # It cannot stop thinking, and takes only a level.
            body["think"] = "low"
        # Ollama cuts an overlong prompt silently unless told not to.
        response = self._post("/api/chat", body | {"truncate": False})
        if overflow := response.status_code == 400 and is_too_long(refusal_in(response.content)):
            response = self._post("/api/chat", body)
        reply = self.server.reply_in(response, ModelRequest(APIS["ollama_chat"], "/api/chat", body))
        if reply.finish_reason == "length" and reply.thinking and not reply.text:
            warn_once(
                f"{body['model']} spent its whole token limit on thinking, and gave no answer. "
                "Raise the limit with --option num_predict=N, or choose a model that can stop thinking."
            )
        if not overflow:
            return reply
        window = window_of(body["model"], self._look_up("/api/ps")) or body.get("options", {}).get("num_ctx")
        return replace(reply, overflow=True, context_window=window)

    def _post(self, path: str, body: Request) -> httpx.Response:
        response = self.server.request(path, body)
        if response.status_code == 404:
            raise ModelMissing(self._missing(body["model"]))
        if response.status_code == 401:
            address = next((each.get("signin_url") for each in read_events(response.content)), None)
            how = f"Sign in at {address}" if address else "Run `ollama signin`"
            raise KeyRefused(f"Ollama wants you signed in for this model. {how}, or set OLLAMA_API_KEY.")
        return response

    def _missing(self, model: str) -> str:
        if not isinstance(listed := self._look_up("/api/tags").get("models"), list):
            return f"The server at {self.url} knows neither {model} nor Ollama's list of models. Check OLLAMA_HOST."
        names = sorted(str(entry.get("model")).removesuffix(":latest") for entry in listed if isinstance(entry, dict))
        others = f", or pass --model with one that it has: {', '.join(names)}" if names else "; it has no models yet"
        return f"Ollama at {self.url} has no model {model}. Run `ollama pull {model}`{others}."

    def _look_up(self, path: str) -> dict[str, Any]:
        """Nothing if the server will not say."""
        try:
            return next(iter(read_events(self.server.request(path).content)), {})
        except (ServiceError, ValueError):
            return {}
