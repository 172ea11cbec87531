"""Finding a text in the payloads of a run."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.reader import Store

_BEFORE, _AFTER = 24, 240
_BATCH = 50
# These describe a span, and would match on nearly all of them.
_NOT_PAYLOADS = (keys.KIND, keys.FILE, keys.OPERATION, keys.STATE)


@dataclass(frozen=True, slots=True)
class Hit:
    run_id: str
    trace_id: str
    span_id: str
    span_name: str
    # The first match in the span, and the text around it.
    before: str
    match: str
    after: str
    # The name of the trace's root.
    trace_name: str = ""


def literal_pattern(text: str) -> re.Pattern[str]:
    return re.compile(re.escape(text), re.IGNORECASE)


def search(store: Store, run_id: str, text: str, limit: int) -> list[Hit]:
    """The first spans of the run that hold the text, in any case."""
    pattern = literal_pattern(text)
    hits: list[Hit] = []
    with store.connect() as connection:
        candidates = connection.execute(
            f"SELECT {COLUMNS} FROM span_rows WHERE run_id = $run AND kind IS DISTINCT FROM 'run' AND ("
            "regexp_matches(attributes, $text, 'i') OR regexp_matches(events, $text, 'i')"
            " OR regexp_matches(status_message, $text, 'i'))",
            {"run": run_id, "text": "|".join(map(_escaped, _spellings(text)))},
        )
        while len(hits) < limit and (rows := candidates.fetchmany(_BATCH)):
            hits += filter(None, (_hit(from_row(row), pattern) for row in rows))
        if not hits:
            return []
        roots = connection.execute(
            "SELECT trace_id, arg_min(name, (parent_id IS NOT NULL, start_ns)) FROM span_rows WHERE run_id = ?"
            " AND kind IS DISTINCT FROM 'run' AND trace_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY trace_id",
            [run_id, [hit.trace_id for hit in hits]],
        )
        names = dict(roots.fetchall())
    return [replace(hit, trace_name=names[hit.trace_id]) for hit in hits[:limit]]


def _spellings(text: str) -> set[str]:
    """Attributes are stored as JSON, and a structured payload is JSON inside that, at times in ASCII."""
    inner = {text, *(json.dumps(text, ensure_ascii=ascii)[1:-1] for ascii in (True, False))}
    return inner | {json.dumps(each, ensure_ascii=False)[1:-1] for each in inner}


def _escaped(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def _hit(span: Span, pattern: re.Pattern[str]) -> Hit | None:
    values = [value for key, value in span.attributes.items() if key not in _NOT_PAYLOADS]
    for text in _texts([*values, span.status_message, *(list(event.attributes.values()) for event in span.events)]):
        if match := pattern.search(text):
            start, end = match.span()
            before = f"…{text[start - _BEFORE : start]}" if start > _BEFORE else text[:start]
            return Hit(span.run_id, span.trace_id, span.span_id, span.name, before, match[0], text[end : end + _AFTER])
    return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([*value.values(), *value])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            yield from _texts(json.loads(value))
        yield value
    elif isinstance(value, str):
        yield value
