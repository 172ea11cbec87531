"""Sending a request to a model's server, with the address and key that this machine's variables give."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from handoff_runners.errors import KeyRefused, ModelMissing
from handoff_runners.models.source import Reply
from handoff_trace.errors import InputError, ServiceError
from handoff_trace.providers.api import ModelRequest
from handoff_trace.providers.framing import refusal_in

TIMEOUT_S = 300.0
RETRY_PAUSES_S = (1.0, 4.0)
PASSING = frozenset({408, 429, 500, 502, 503, 504, 529})


@dataclass(frozen=True, slots=True)
class Vendor:
    """Where an API is, under the variables that its own client reads."""

    url_variable: str
    # The vendor's own address, which is used only if there is a key for it.
    url: str
    key_variables: tuple[str, ...]
    key_header: str = "Authorization"
    # What lies between the address and a request's stored path.
    prefix: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), "")

    @property
    def configured_url(self) -> str | None:
        own = self.url.format(
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        )
        return os.environ.get(self.url_variable) or (own if self.key else None)


OPENAI = Vendor("OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_KEY",))
OLLAMA = Vendor("OLLAMA_HOST", "https://ollama.com", ("OLLAMA_API_KEY",))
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
        self._named = vendor.url_variable if url == os.environ.get(vendor.url_variable) else "the server's address"
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise InputError(f"{self._named} is not a URL. Write it as http://localhost:8000/v1.")
        self._vendor, self._timeout = vendor, timeout
        # Without any credentials, so that it can be shown.
        self.url = str(self._base.copy_with(userinfo=b"", query=None)).rstrip("/")

    def send(self, request: ModelRequest) -> Reply:
        for pause in (*RETRY_PAUSES_S, None):
            started = time.perf_counter()
            response = self._post(request)
            if response.status_code not in PASSING or pause is None:
                break
            time.sleep(pause)
        elapsed_ms = (time.perf_counter() - started) * 1000
        if not response.is_success:
            raise self._refusal(response)
        try:
            body, problem = request.api.body_in(response.content)
            if problem:
                raise ServiceError(f"{self.url} failed in the middle of its reply: {problem}")
            return Reply.read(request.api.read(body), elapsed_ms)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ServiceError(f"{self.url} did not answer with a model's reply. Check {self._named}.") from None

    def _post(self, request: ModelRequest) -> httpx.Response:
        vendor, (path, _, query) = self._vendor, request.path.partition("?")
        address = self._base.copy_with(path=f"{self._base.path.rstrip('/')}{vendor.prefix}{quote(path, safe='/:')}")
        headers = {"Content-Type": "application/json", **vendor.headers}
        if key := vendor.key:
            headers[vendor.key_header] = f"Bearer {key}" if vendor.key_header == "Authorization" else key
        try:
            address = address.copy_merge_params(query) if query else address
            return httpx.post(address, content=json.dumps(request.body), headers=headers, timeout=self._timeout)
        except httpx.TimeoutException:
            raise ServiceError(f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout.") from None
        except (httpx.HTTPError, UnicodeError) as error:
            raise ServiceError(
                f"No server answers at {self.url} ({type(error).__name__}). Start it, or check {self._named}."
            ) from None

    def _refusal(self, response: httpx.Response) -> ServiceError:
        said = refusal_in(response.content) if "json" in response.headers.get("content-type", "") else None
        problem = f"{self.url} answered {response.status_code}: {said or f'{response.reason_phrase}.'}"
        if response.status_code in (401, 403):
            return KeyRefused(f"{problem} Check {self._vendor.key_variables[0]}.")
        if response.status_code == 404:
            return ModelMissing(f"{problem} Check {self._named}, or name another model with --model.")
        return ServiceError(f"{problem} See its log.")
