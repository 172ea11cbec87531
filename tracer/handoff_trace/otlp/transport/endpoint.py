"""Where spans go and how, from a URL and the standard OTEL_EXPORTER_OTLP_* settings."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from handoff_trace.errors import InputError
from handoff_trace.otlp.urls import shown

HTTP_PORT, GRPC_PORT = 4318, 4317
TRACES_PATH = "/v1/traces"
_PROTOCOLS = ("http/protobuf", "http/json", "grpc")
_HEADER_NAME = re.compile(r"[0-9a-z!#$%&'*+.^_`|~-]+")


@dataclass(frozen=True, slots=True)
class Endpoint:
    # For gRPC, the scheme says whether to use TLS, and there is no path.
    url: str
    protocol: str
    headers: Mapping[str, str] = field(repr=False)
    timeout: float
    gzip: bool
    certificate: Path | None
    client_certificate: Path | None
    client_key: Path | None

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def __str__(self) -> str:
        return self.url.partition("?")[0] + (" (gRPC)" if self.protocol == "grpc" else "")


def resolve_endpoint(url: str | None = None) -> Endpoint:
    """The given URL, else the one in the environment, else this machine's default port."""
    whole, base = (os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip() for name in ("TRACES_ENDPOINT", "ENDPOINT"))
    protocol = _protocol()
    given = url or whole or base or f"http://localhost:{GRPC_PORT if protocol == 'grpc' else HTTP_PORT}"
    # The specification has a gRPC endpoint with no scheme use TLS unless told otherwise.
    assumed = "https" if not url and protocol == "grpc" and _setting("INSECURE").lower() != "true" else "http"
    parts = _parsed(given, assumed)
    if parts.scheme.startswith("grpc") or (not protocol and parts.port == GRPC_PORT and not parts.path.strip("/")):
        protocol = "grpc"
    path = "" if protocol == "grpc" else _path(parts.path, is_given=bool(url), is_whole=bool(whole))
    target = _target(parts, path)
    # Headers that were set beside an endpoint hold that endpoint's key.
    headers = {} if url and (whole or base) and not _is_configured(target) else _headers()
    if parts.username:
        headers.setdefault("authorization", _basic(parts.username, parts.password))
    return Endpoint(
        url=target,
        protocol=protocol or "http/protobuf",
        headers=headers,
        timeout=_timeout(),
        gzip=_setting("COMPRESSION").lower() == "gzip",
        certificate=_file("CERTIFICATE"),
        client_certificate=_file("CLIENT_CERTIFICATE"),
        client_key=_file("CLIENT_KEY"),
    )


def _protocol() -> str:
    protocol = _setting("PROTOCOL").lower()
    if protocol and protocol not in _PROTOCOLS:
        raise InputError(f'OTEL_EXPORTER_OTLP_PROTOCOL is "{protocol}". Set it to one of {", ".join(_PROTOCOLS)}.')
    return protocol


def _parsed(given: str, assumed: str) -> SplitResult:
    """`assumed` is the scheme of an address that has none."""
    try:
        parts = urlsplit(given if "://" in given else f"{assumed}://{given}")
        # Reading the port checks it.
        _ = parts.port
        is_valid = parts.hostname and parts.scheme in ("http", "https", "grpc", "grpcs") and not re.search(r"\s", given)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f'"{shown(given)}" is not an OTLP endpoint. Write it as http://HOST:4318 or grpc://HOST:4317.')
    return parts


def _path(path: str, *, is_given: bool, is_whole: bool) -> str:
    """The environment's endpoint for traces is taken whole, and its general one is a base."""
    if is_given:
        return path if path.strip("/") else TRACES_PATH
    return path or "/" if is_whole else path.rstrip("/") + TRACES_PATH


def _target(parts: SplitResult, path: str) -> str:
    """The URL without its login, as HTTP spells it."""
    address = parts.netloc.rpartition("@")[2] + (f":{GRPC_PORT}" if parts.scheme == "grpc" and not parts.port else "")
    return parts._replace(scheme=parts.scheme.replace("grpc", "http"), netloc=address, path=path).geturl()


def _basic(name: str, password: str | None) -> str:
    login = f"{unquote(name)}:{unquote(password or '')}"
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _is_configured(url: str) -> bool:
    """Whether the URL is on the server that the environment's endpoint names."""
    try:
        both = [urlsplit(one) for one in (url, resolve_endpoint().url)]
    except InputError:
        return False
    return len({(one.scheme, one.hostname, one.port or {"http": 80}.get(one.scheme, 443)) for one in both}) == 1


def _setting(name: str) -> str:
    return (os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()


def _headers() -> dict[str, str]:
    headers = {}
    for pair in filter(str.strip, _setting("HEADERS").split(",")):
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not (equals and _HEADER_NAME.fullmatch(name.lower()) and value.isascii() and value.isprintable()):
            # The value is not quoted, since it is likely to be a secret.
            raise InputError("OTEL_EXPORTER_OTLP_HEADERS cannot be read. Write it as name=value,name=value in ASCII.")
        headers[name.lower()] = value
    return headers


def _timeout() -> float:
    text = _setting("TIMEOUT") or "10000"
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise InputError(f'OTEL_EXPORTER_OTLP_TIMEOUT is "{text}". Set it to a number of milliseconds.')
    # The specification says milliseconds, Python's SDK reads seconds, and nobody means less than 100 ms.
    number = float(text) or 10000
    return number if number < 100 else number / 1000


def _file(name: str) -> Path | None:
    if not (path := _setting(name)):
        return None
    if not (Path(path).is_file() and os.access(path, os.R_OK)):
        raise InputError(f"OTEL_EXPORTER_OTLP_{name} names {path}, which cannot be read. Correct it or unset it.")
    return Path(path)
