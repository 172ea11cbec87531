"""Starlette (FastAPI) and Werkzeug (Flask): the model calls made for one request are one trace.

Each builds a `Request` in the context that the handler, the streamed body and the background tasks then inherit.
"""

from types import ModuleType

from handoff_trace.integrations.hooking import hook
from handoff_trace.record.callers.stack import WebRequest, web_request


def install(requests: ModuleType) -> None:
    hook(requests.Request, "__init__", _begin)


def _begin(_: object) -> None:
    web_request.set(WebRequest())
