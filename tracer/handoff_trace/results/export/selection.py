"""The runs chosen for an export, read from the store a trace at a time."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.errors import ServiceError
from handoff_trace.otlp.write.outgoing import marked
from handoff_trace.results.export.losses import with_losses
from handoff_trace.results.reader import Results
from handoff_trace.results.run_info import RunInfo
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.database import Connection
from handoff_trace.store.reader import Store


@dataclass(frozen=True, slots=True)
class Selection:
    results: Results
    runs: Sequence[RunInfo]

    @property
    def store(self) -> Store:
        return self.results.store

    def traces(self, *, tag_losses: bool) -> Iterator[list[Span]]:
        """Every span, ready to leave. A run's own span is a trace by itself."""
        for run in self.runs:
            count = 0
            for head in self.store.read(functools.partial(_own_spans, run_id=run.id)):
                count += 1
                yield [marked(head)]
            for spans in map(with_losses, self.results.analyses(run)) if tag_losses else self.store.traces(run.id):
                count += len(spans)
                yield list(map(marked, spans))
            self.check_whole(count, run.spans)

    def check_whole(self, read: int, expected: int) -> None:
        """An export that lacks spans must not pass for a whole one."""
        if self.store.partial or read < expected:
            cause = self.store.obstacle or "Some were deleted meanwhile."
            raise ServiceError(f"The export failed, because not all spans could be read. {cause}")


def _own_spans(connection: Connection, run_id: str) -> list[Span]:
    rows = connection.execute(f"SELECT {COLUMNS} FROM span_rows WHERE run_id = ? AND kind = 'run'", [run_id]).fetchall()
    return list(map(from_row, rows))
