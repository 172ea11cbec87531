"""Which of an import's spans the store holds already."""

import os
from collections.abc import Sequence

from handoff_trace.spans import keys
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection

_WORDS = "unnest(string_split(?, ' '))"


class Doubles:
    """The store has no index on ids. So that it is not scanned for every batch, this notes when each trace began.

    The notes are a table in the reader's engine, and are made again if that is restarted. They miss what another
    process stores meanwhile; folding still drops such a double.
    """

    def __init__(self) -> None:
        self._starts = f"internal.starts_{os.urandom(4).hex()}"

    def look_up(self, connection: Connection, batch: Sequence[Span]) -> list[tuple[str, str, str, int | None]]:
        """The stored spans that the batch repeats, and the first of each of its traces: their ids, run and end.

        The batch is taken to be stored next.
        """
        traces = " ".join({span.trace_id for span in batch})
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {self._starts} AS"
            " SELECT hash(trace_id) AS trace, min(start_ns) AS start_ns FROM stored_spans GROUP BY 1"
        )
        ((first,),) = connection.execute(
            f"SELECT min(start_ns) FROM {self._starts} WHERE trace IN (SELECT hash({_WORDS}))", [traces]
        ).fetchall()
        earliest = min(span.start_ns for span in batch)
        connection.execute(f"INSERT INTO {self._starts} SELECT hash({_WORDS}), {earliest}", [traces])
        if first is None:
            return []
        return connection.execute(
            "SELECT trace_id, span_id, run_id, end_ns FROM stored_spans"
            f" WHERE start_ns >= {first} AND trace_id IN (SELECT {_WORDS})"
            f" QUALIFY span_id IN (SELECT {_WORDS}) OR row_number() OVER (PARTITION BY trace_id ORDER BY start_ns) = 1",
            [traces, " ".join([span.span_id for span in batch])],
        ).fetchall()


def first_traces(connection: Connection, span_ids: Sequence[str]) -> dict[str, str]:
    """For each of these model calls that is stored and counted, its trace. A forked transcript repeats such calls."""
    rows = connection.execute(
        f"SELECT span_id, trace_id FROM stored_spans WHERE kind = 'llm' AND span_id IN (SELECT {_WORDS})"
        f" AND NOT contains(attributes, '\"{keys.LLM_UNCOUNTED}\":true')",
        [" ".join(span_ids)],
    )
    return dict(rows.fetchall())
