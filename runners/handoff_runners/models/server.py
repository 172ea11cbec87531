"""Sending a request to a model's server, with the address and key that this machine's variables give."""

import functools
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from handoff_runners.errors import KeyRefused, ModelMissing
from handoff_runners.models.source import Reply
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.providers.api import ModelRequest
from handoff_trace.providers.framing import refusal_in

TIMEOUT_S = 300.0
RETRY_PAUSES_S = (1.0, 4.0)
_PASSING = frozenset({408, 429, 500, 502, 503, 504, 529})
_TRIED = f"(tried {len(RETRY_PAUSES_S) + 1} times)"


@dataclass(frozen=True, slots=True)
class Vendor:
    """Where an API is, under the variables that its own client reads."""

    url_variable: str
    # The vendor's own address.
    url: str
    key_variables: tuple[str, ...]
    key_header: str = "Authorization"
    # What lies between the address and a request's stored path.
    prefix: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    how_to_start: str = "Start it"

    @property
    def key(self) -> str:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), "")

    @property
    def own_url(self) -> str:
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        return self.url.format(region=region)


OPENAI = Vendor("OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_KEY",))
OLLAMA = Vendor("OLLAMA_HOST", "https://ollama.com", ("OLLAMA_API_KEY",), how_to_start="Start it with `ollama serve`")
ANTHROPIC = Vendor(
    "ANTHROPIC_BASE_URL",
    "https://api.anthropic.com",
    ("ANTHROPIC_API_KEY",),
    "x-api-key",
    headers={"anthropic-version": "2023-06-01"},
)
GEMINI = Vendor(
    "GOOGLE_GEMINI_BASE_URL",
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "x-goog-api-key",
    "/v1beta/models",
)
BEDROCK = Vendor(
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "https://bedrock-runtime.{region}.amazonaws.com", ("AWS_BEARER_TOKEN_BEDROCK",)
)


class Server:
    def __init__(self, vendor: Vendor, url: str, timeout: float = TIMEOUT_S) -> None:
        try:
            self._base = httpx.URL(url)
        except httpx.InvalidURL:
            self._base = httpx.URL()
        is_named = vendor is OLLAMA or url == os.environ.get(vendor.url_variable)
        self._named = vendor.url_variable if is_named else "the server's address"
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise InputError(f"{self._named} is not a URL. Write it as http://localhost:8000/v1.")
        self._vendor, self._timeout = vendor, timeout
        # Without any credentials, so that it can be shown.
        self.url = str(self._base.copy_with(userinfo=b"", query=None)).rstrip("/")

    def send(self, request: ModelRequest) -> Reply:
        return self.reply_in(self.request(request.path, request.body), request)

    def reply_in(self, response: httpx.Response, request: ModelRequest) -> Reply:
        if not response.is_success:
            raise self.refusal(response)
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            body, problem = request.api.body_in(response.content)
            if problem:
                raise ServiceError(f"{self.url} failed in the middle of its reply: {problem}")
            if body:
                return Reply.read(request.api.read(body), response.elapsed.total_seconds() * 1000)
        raise ServiceError(f"{self.url} did not answer with a model's reply. Check {self._named}.")

    def request(self, path: str, body: Mapping[str, Any] | None = None) -> httpx.Response:
        """A POST, or without a body a GET. It is tried again after a passing failure, but not after a timeout."""
        pauses = iter(RETRY_PAUSES_S)
        while True:
            pause = next(pauses, None)
            try:
                response = self._once(path, body)
                if response.status_code not in _PASSING or pause is None:
                    return response
            except (httpx.ConnectError, httpx.ConnectTimeout, UnicodeError):
                advice = f"{self._vendor.how_to_start}, or check {self._named}"
                raise ServiceError(f"No server answers at {self.url}. {advice}.") from None
            except httpx.TimeoutException:
                raise ServiceError(f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout.") from None
            except httpx.HTTPError as error:
                if pause is None:
                    problem = f"The connection to {self.url} failed with {type(error).__name__}"
                    raise ServiceError(f"{problem} {_TRIED}. See the server's log.") from None
            time.sleep(pause)

    def _once(self, path: str, body: Mapping[str, Any] | None) -> httpx.Response:
        vendor, (path, _, query) = self._vendor, path.partition("?")
        address = self._base.copy_with(path=f"{self._base.path.rstrip('/')}{vendor.prefix}{quote(path, safe='/:')}")
        headers = {"Content-Type": "application/json", **vendor.headers}
        if key := vendor.key:
            headers[vendor.key_header] = f"Bearer {key}" if vendor.key_header == "Authorization" else key
        return _client().request(
            "GET" if body is None else "POST",
            address.copy_merge_params(query) if query else address,
            content=None if body is None else json.dumps(body),
            headers=headers,
            timeout=httpx.Timeout(self._timeout, connect=min(self._timeout, 10)),
        )

    def refusal(self, response: httpx.Response) -> ServiceError:
        said = refusal_in(response.content) if "json" in response.headers.get("content-type", "") else None
        problem = f"{self.url} answered {response.status_code}: {said or f'{response.reason_phrase}.'}"
        if response.status_code in (401, 403):
            return KeyRefused(f"{problem} Check {self._vendor.key_variables[0]}.")
        if response.status_code == 404:
            return ModelMissing(f"{problem} Check {self._named}, or name another model with --model.")
        return ServiceError(f"{problem}{f' {_TRIED}' if response.status_code in _PASSING else ''} See its log.")


@functools.cache
def _client() -> httpx.Client:
    return httpx.Client()
