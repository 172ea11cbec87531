"""The runs chosen for an export, read from the store a trace at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.analysis.model import Acceptance
from handoff_trace.otlp.write.losses import with_losses
from handoff_trace.otlp.write.outgoing import marked
from handoff_trace.spans.rows import COLUMNS, from_row
from handoff_trace.spans.span import Span
from handoff_trace.store.reader import Store, StoredRun


@dataclass(frozen=True, slots=True)
class Selection:
    store: Store
    runs: Sequence[StoredRun]
    # Findings that the user accepted, and which are therefore not tagged as losses.
    accepted: Sequence[Acceptance] = ()

    def traces(self, *, tag_losses: bool) -> Iterator[list[Span]]:
        """Every span, ready to leave. A run's own span is a trace by itself."""
        for run in self.runs:
            with self.store.connect() as connection:
                heads = connection.execute(
                    f"SELECT {COLUMNS} FROM span_rows WHERE run_id = ? AND kind = 'run'", [run.id]
                ).fetchall()
            for head in heads:
                yield [marked(from_row(head))]
            for spans in self.store.traces(run.id):
                yield [marked(span) for span in (with_losses(spans, self.accepted) if tag_losses else spans)]
