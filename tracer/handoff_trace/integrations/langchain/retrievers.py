"""LangChain's retrievers, and vector stores that a program searches without one."""

from types import ModuleType
from typing import Any
from weakref import WeakSet

from handoff_trace.integrations.hooking import followed_by, patch, patch_subclasses
from handoff_trace.integrations.langchain.functions import user_code
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Scope, current, start
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.spans import keys

_retrievals: WeakSet[Scope] = WeakSet()
_SEARCHES = (
    "similarity_search",
    "similarity_search_with_score",
    "similarity_search_by_vector",
    "max_marginal_relevance_search",
)


def install(retrievers: ModuleType) -> None:
    for name in ("invoke", "ainvoke"):
        patch(retrievers.BaseRetriever, name, followed_by(_retrieving))


def install_stores(base: ModuleType) -> None:
    names = [prefix + name for name in _SEARCHES for prefix in ("", "a")]
    patch_subclasses(base.VectorStore, dict.fromkeys(names, followed_by(_searching)))


def _retrieving(retriever: Any, input: Any, config: Any = None, **kwargs: Any) -> Watch | None:
    name = (config or {}).get("run_name") or retriever.get_name()
    return _begin(name, input, user_code(type(retriever)._get_relevant_documents))


def _searching(store: Any, query: Any = None, *args: Any, **kwargs: Any) -> Watch | None:
    return _begin(type(store).__name__, query if isinstance(query, str) else None, {})


def _begin(name: str, query: Any, source: dict[str, Any]) -> Watch | None:
    """What one retriever takes from another, it chooses among: only the outermost one's result is meant to be used."""
    place = current()
    if place is None or place in _retrievals:
        return None
    attributes = {keys.OPERATION: "execute_tool", keys.TOOL_NAME: name, keys.TOOL_TYPE: "datastore", **source}
    if scope := start("tool", name, attributes | payload_attributes(keys.INPUT, query)):
        _retrievals.add(scope)
    return Watch(scope)
