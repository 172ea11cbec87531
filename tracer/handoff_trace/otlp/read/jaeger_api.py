"""Fetching traces from Jaeger's query API, given its URL or that of a page in Jaeger's UI."""

import re
from datetime import UTC, datetime, timedelta
from typing import IO
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from handoff_trace.errors import ServiceError
from handoff_trace.otlp import limits
from handoff_trace.otlp.read.records import BadRecord
from handoff_trace.otlp.urls import is_loopback, shown

_TRACE_PAGE = re.compile(r"(.*)/trace/([0-9a-fA-F]{1,32})(?:/\w*)?")
_V3_NAMES = {
    "service": "serviceName",
    "operation": "operationName",
    "limit": "searchDepth",
    "minDuration": "durationMin",
    "maxDuration": "durationMax",
    "tags": "attributes",
}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# How far back the older API looks unless it is told.
_LOOKBACK = timedelta(days=2)


class _Absent(BadRecord):
    """The server has nothing at that URL, or only its UI."""


def api_url(url: str) -> str:
    """The API's URL for a trace page or a search page. Any other URL is fetched as it is."""
    parts = urlsplit(url)
    if page := _TRACE_PAGE.fullmatch(parts.path):
        return parts._replace(path=f"{page[1]}/api/traces/{page[2]}", query="", fragment="").geturl()
    if parts.path.endswith("/search") and not parts.path.endswith("/api/search"):
        query = urlencode([pair for pair in parse_qsl(parts.query) if pair != ("operation", "all")])
        return parts._replace(path=f"{parts.path.removesuffix('/search')}/api/traces", query=query).geturl()
    return url


def v3_search_url(url: str) -> str | None:
    """A search of the older API as one of version 3, the only one after Jaeger 2.20. None for any other URL."""
    parts = urlsplit(url)
    asked = dict(parse_qsl(parts.query))
    if not parts.path.endswith("/api/traces") or "service" not in asked:
        return None
    back = re.fullmatch(r"(\d{1,4})([mhdw])", asked.get("lookback", ""))
    lookback = timedelta(**{_UNITS[back[2]]: int(back[1])}) if back else _LOOKBACK
    end = _time(asked["end"]) if "end" in asked else datetime.now(UTC)
    start = _time(asked["start"]) if "start" in asked else end - lookback
    query = {new: asked[old] for old, new in _V3_NAMES.items() if old in asked}
    query |= {"startTimeMin": start.isoformat(), "startTimeMax": end.isoformat()}
    path = f"{parts.path.removesuffix('/traces')}/v3/traces"
    return parts._replace(path=path, query=urlencode({f"query.{name}": query[name] for name in query})).geturl()


def download(url: str, target: IO[bytes]) -> None:
    try:
        try:
            _fetch(api_url(url), url, target)
        except _Absent:
            if not (newer := v3_search_url(api_url(url))):
                raise
            _fetch(newer, url, target)
    except (httpx.InvalidURL, ValueError, OverflowError) as error:
        raise BadRecord(f"it is not a valid URL ({error})") from None
    except httpx.HTTPError as error:
        raise ServiceError(
            f"{shown(url)} could not be fetched ({error}). Check that Jaeger is running; its UI is on port 16686."
        ) from None


def _fetch(url: str, given: str, target: IO[bytes]) -> None:
    parts = urlsplit(url)
    may_proxy = not is_loopback(parts.hostname or "")
    with httpx.stream("GET", url, timeout=30, follow_redirects=True, trust_env=may_proxy) as response:
        if response.status_code == 404 and parts.path.endswith("/traces"):
            raise _Absent("the search found no trace (HTTP 404). Check its service, its tags and its range of time")
        if response.status_code == 404:
            raise _Absent("no such trace was found (HTTP 404). Check the id, and that Jaeger still keeps it")
        if response.status_code == 400:
            raise BadRecord("the query was refused (HTTP 400). A search needs at least ?service=NAME")
        if not response.is_success:
            raise ServiceError(
                f"{shown(given)} answered HTTP {response.status_code}. "
                "If Jaeger needs a login, download the trace as JSON from its UI and import the file."
            )
        if "text/html" in response.headers.get("content-type", ""):
            raise _Absent("it is a web page. Give the URL of one trace or of a search in Jaeger's UI")
        for chunk in response.iter_bytes():
            target.write(chunk)
            if target.tell() > max(limits.EXPANSION_FLOOR, limits.EXPANSION * response.num_bytes_downloaded):
                raise BadRecord(f"the answer expands to over {limits.EXPANSION} times its size, which is the limit")


def _time(microseconds: str) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(microseconds))
