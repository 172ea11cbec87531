"""Tracing other people's libraries. Each integration is inert while nothing is recording."""

import importlib
from types import ModuleType

from handoff_trace.record.imports import when_imported

# The module to wait for, and the integration whose `install` is then called with it.
_CLIENTS = {
    "ollama._client": "ollama",
    "openai._base_client": "openai",
    "langchain_core.language_models.chat_models": "langchain",
}
_OPENTELEMETRY = {"opentelemetry.trace": "otel_api", "opentelemetry.sdk.trace": "otel_sdk"}
_awaited: set[str] = set()


def install(*, opentelemetry: bool = False) -> None:
    """Trace each supported package once the program imports it. `opentelemetry` stores the program's own spans too."""
    if "langgraph" not in _awaited:
        _awaited.add("langgraph")
        when_imported("langgraph", lambda _: _load("langgraph").install())
    for module, name in (_CLIENTS | _OPENTELEMETRY if opentelemetry else _CLIENTS).items():
        if module not in _awaited:
            _awaited.add(module)
            when_imported(module, lambda found, name=name: _load(name).install(found))  # type: ignore[misc]


def _load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
