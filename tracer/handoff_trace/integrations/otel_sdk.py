"""A program with a tracer provider of its own: its spans go where they always went, and to the store as well."""

import functools
from dataclasses import replace
from types import ModuleType
from typing import Any

from handoff_trace.integrations.foreign import describe_scope, ended, started
from handoff_trace.record.conversion import from_sdk
from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.ids import SpanIds
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span


def install(sdk: ModuleType) -> None:
    processor = type(
        "StoreProcessor", (sdk.SpanProcessor,), {"on_start": staticmethod(_on_start), "on_end": staticmethod(_on_end)}
    )
    initialise = sdk.TracerProvider.__init__

    @functools.wraps(initialise)
    def initialise_and_listen(provider: Any, /, *args: Any, **kwargs: Any) -> None:
        initialise(provider, *args, **kwargs)
        _listen(provider, processor())

    sdk.TracerProvider.__init__ = initialise_and_listen


@guarded
def _listen(provider: Any, processor: object) -> None:
    if type(provider.id_generator).__module__.startswith("handoff_trace."):
        return
    provider.add_span_processor(processor)
    if not (sampler := provider.sampler.get_description()).startswith(("AlwaysOn", "ParentBased{root:AlwaysOn")):
        warn_once(f"the program's own spans are stored only where its sampler keeps them: {sampler}")


@guarded
def _on_start(span: Any, parent_context: object = None) -> None:
    started(span, SpanIds(span.context.trace_id, span.context.span_id), span.parent and span.parent.span_id)


def _on_end(span: Any) -> None:
    ended(span, span.context.span_id, functools.partial(_stored, span))


def _stored(span: Any, run_id: str) -> Span:
    attributes = {**(span.attributes or {}), keys.RUN_ID: run_id}
    stored = from_sdk(span, attributes, dict(span.resource.attributes), describe_scope(span.instrumentation_scope))
    dropped = {f"dropped_{part}_count": getattr(span, f"dropped_{part}") for part in ("attributes", "events", "links")}
    return replace(stored, extra={name: count for name, count in dropped.items() if count})
