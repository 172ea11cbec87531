"""Finding a text in the payloads of a run."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from handoff_trace.spans import keys
from handoff_trace.spans.pieces import PIECE, wanted
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection
from handoff_trace.store.reader import Store
from handoff_trace.store.run_index import IN_TRACE
from handoff_trace.store.schema import IS_PIECED
from handoff_trace.store.whole import PieceReader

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
    with store.connect() as connection:
        found = (_hit(span, pattern) for span in _candidates(connection, run_id, text))
        hits = list(itertools.islice(filter(None, found), limit))
        if not hits:
            return []
        roots = connection.execute(
            "SELECT trace_id, arg_min(name, (parent_id IS NOT NULL, start_ns)) FROM stored_rows WHERE run_id = ?"
            f" AND {IN_TRACE} AND trace_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY trace_id",
            [run_id, [hit.trace_id for hit in hits]],
        )
        names = dict(roots.fetchall())
    return [replace(hit, trace_name=names[hit.trace_id]) for hit in hits]


def _candidates(connection: Connection, run_id: str, text: str) -> Iterator[Span]:
    """The spans whose stored text may hold it, or that refer to a piece which may. Each piece is searched once."""
    given = {"run": run_id, "text": "|".join(map(_escaped, _spellings(text)))}
    matches = " OR ".join(f"regexp_matches({name}, $text, 'i')" for name in ("attributes", "events", "status_message"))
    firsts = dict(
        connection.execute(
            "SELECT trace_id, min(span_id::BIGINT) FROM stored_rows"
            f" WHERE run_id = $run AND kind = '{PIECE}' AND ({matches}) GROUP BY trace_id",
            given,
        ).fetchall()
    )
    pieces = PieceReader()
    with connection.cursor() as candidates:
        candidates.execute(
            f"SELECT {matches} AS matches, {COLUMNS} FROM stored_rows"
            f" WHERE run_id = $run AND {IN_TRACE} AND (matches OR ({bool(firsts)} AND {IS_PIECED}))",
            given,
        )
        while rows := candidates.fetchmany(_BATCH):
            spans = [(row[0], from_row(row[1:])) for row in rows]
            yield from pieces.resolve(connection, [span for own, span in spans if own or _reaches(span, firsts)])


def _reaches(span: Span, firsts: dict[str, int]) -> bool:
    return any(last >= firsts.get(sequence, last + 1) for sequence, last in wanted(span))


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
