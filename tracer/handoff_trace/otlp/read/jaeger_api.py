"""Fetching traces from Jaeger's query API, given its URL or that of a page in Jaeger's UI."""

import re
from typing import IO
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from handoff_trace.errors import ServiceError
from handoff_trace.otlp import limits
from handoff_trace.otlp.read.records import BadRecord
from handoff_trace.otlp.urls import is_loopback, shown

_TRACE_PAGE = re.compile(r"(.*)/trace/([0-9a-fA-F]{1,32})(?:/\w*)?")


def api_url(url: str) -> str:
    """The API's URL for a trace page or a search page. Any other URL is fetched as it is."""
    parts = urlsplit(url)
    if page := _TRACE_PAGE.fullmatch(parts.path):
        return parts._replace(path=f"{page[1]}/api/traces/{page[2]}", query="", fragment="").geturl()
    if parts.path.endswith("/search") and not parts.path.endswith("/api/search"):
        query = urlencode([pair for pair in parse_qsl(parts.query) if pair != ("operation", "all")])
        return parts._replace(path=f"{parts.path.removesuffix('/search')}/api/traces", query=query).geturl()
    return url


def download(url: str, target: IO[bytes]) -> None:
    try:
        may_proxy = not is_loopback(urlsplit(url).hostname or "")
        with httpx.stream("GET", api_url(url), timeout=30, follow_redirects=True, trust_env=may_proxy) as response:
            if response.status_code == 404:
                raise BadRecord("no such trace was found (HTTP 404). Check the id, and that Jaeger still keeps it")
            if response.status_code == 400:
                raise BadRecord("the query was refused (HTTP 400). A search needs at least ?service=NAME")
            if not response.is_success:
                raise ServiceError(
                    f"{shown(url)} answered HTTP {response.status_code}. "
                    "If Jaeger needs a login, download the trace as JSON from its UI and import the file."
                )
            if "text/html" in response.headers.get("content-type", ""):
                raise BadRecord("it is a web page. Give the URL of one trace or of a search in Jaeger's UI")
            for chunk in response.iter_bytes():
                target.write(chunk)
                if target.tell() > max(limits.EXPANSION_FLOOR, limits.EXPANSION * response.num_bytes_downloaded):
                    raise BadRecord(f"the answer expands to over {limits.EXPANSION} times its size, which is the limit")
    except (httpx.InvalidURL, ValueError) as error:
        raise BadRecord(f"it is not a valid URL ({error})") from None
    except httpx.HTTPError as error:
        raise ServiceError(
            f"{shown(url)} could not be fetched ({error}). Check that Jaeger is running; its UI is on port 16686."
        ) from None
