"""LangSmith's runs: whole, with their children inside them, or as the "post" and "patch" that its SDK sends."""

from collections.abc import Iterator
from typing import Any

from handoff_trace.otlp.read.json_fields import as_list, as_object
from handoff_trace.otlp.read.tools.plain import as_json, first_of, plain_span, unpacked
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span

_UUID_CHARS = 36


def is_run(source: dict[str, Any]) -> bool:
    return ("run_type" in source or "dotted_order" in source) and first_of(source, "id", "run_id") is not None


def operation_key(source: dict[str, Any]) -> str | None:
    return str(source.get("id")) if "operation" in source else None


def joined(operations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    ordered = sorted(operations, key=lambda operation: operation.get("operation") == "patch")
    yield {key: value for operation in ordered for key, value in operation.items() if value not in (None, {}, [])}


def with_children(source: dict[str, Any]) -> Iterator[dict[str, Any]]:
    pending = [source]
    while pending:
        yield (run := pending.pop())
        inherited = {"trace_id": _trace_id(run), "parent_run_id": first_of(run, "id", "run_id")}
        pending += (
            inherited | as_object(child, "a child run") for child in as_list(run.get("child_runs"), "child_runs")
        )


def read_run(run: dict[str, Any]) -> Span:
    extra = as_object(unpacked(run.get("extra")), "extra")
    metadata = as_object(extra.get("metadata") or unpacked(first_of(run, "metadata", "custom_metadata")), "metadata")
    kind = str(run.get("run_type") or "chain").lower()
    attributes = {
        "langsmith.span.kind": kind,
        "langsmith.span.id": first_of(run, "id", "run_id"),
        "gen_ai.prompt": as_json(run.get("inputs")),
        "gen_ai.completion": as_json(run.get("outputs")),
        "langsmith.invocation_params": as_json(extra.get("invocation_params")),
        keys.TOOL_CALL_ID: extra.get("tool_call_id"),
        **{f"langsmith.metadata.{key}": as_json(value) for key, value in metadata.items()},
    }
    if kind == "llm":
        # Any other run has the sums of those inside it, and a count that LangSmith lacks is 0.
        usage = as_object(run.get("token_usage"), "token_usage") or run
        attributes[keys.INPUT_TOKENS] = usage.get("prompt_tokens") or None
        attributes[keys.OUTPUT_TOKENS] = usage.get("completion_tokens") or None
    return plain_span(
        trace=_trace_id(run),
        span=first_of(run, "id", "run_id"),
        parent=_parent_id(run),
        name=run.get("name"),
        start=run.get("start_time"),
        end=run.get("end_time"),
        attributes=attributes,
        status="error" if run.get("error") else "unset",
        status_message=str(run.get("error") or ""),
        scope={"name": "langsmith"},
    )


def _parent_id(run: dict[str, Any]) -> Any:
    """`runs.query()` lists a run's ancestors from the root down, as the dotted order does."""
    ordered = [part[-_UUID_CHARS:] for part in str(run.get("dotted_order") or "").split(".")[:-1]]
    ancestors = ordered or as_list(unpacked(run.get("parent_run_ids")), "parent_run_ids")
    return run.get("parent_run_id") or (ancestors[-1] if ancestors else None)


def _trace_id(run: dict[str, Any]) -> Any:
    """The root's id, with which the first part of the dotted order ends."""
    root = str(run.get("dotted_order") or "").partition(".")[0][-_UUID_CHARS:]
    return run.get("trace_id") or root or first_of(run, "id", "run_id")
