"""The rows of the list of runs: their order, their cells, and what an empty store says."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from handoff_trace.results.run_info import RunInfo
from handoff_tui.viewer.layout.columns import Column, widest
from handoff_tui.viewer.layout.lines import Line, joined, label, plain
from handoff_tui.viewer.layout.stacking import GAP, Layout, Stack
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.marks import known_losses, losses_mark, run_status
from handoff_tui.wording import duration, fraction, moment, number

if TYPE_CHECKING:
    from handoff_trace.results.run_summary import RunSummary


@dataclass(frozen=True, slots=True)
class RunRow:
    run: RunInfo
    # None until it has been read.
    summary: RunSummary | None
    is_arm: bool = False

    @property
    def name(self) -> str:
        """Under its parent, an arm goes by its own name alone."""
        if not self.is_arm:
            return self.run.name
        # Most stores have no experiments, and the first screen should not wait for their statistics to load.
        from handoff_trace.results.ablation import arm_of

        return arm_of(self.run).name

    @property
    def model(self) -> str:
        return (self.summary and self.summary.model) or self.run.model or ""


@dataclass(frozen=True, slots=True)
class _RunColumn:
    column: Column
    cell: Callable[[RunRow], Line]
    # None is unknown, and sorts last either way.
    order: Callable[[RunRow], str | float | None]


def _read(
    column: Column, cell: Callable[[RunSummary], Line], order: Callable[[RunSummary], float | None]
) -> _RunColumn:
    return _RunColumn(
        column,
        lambda row: cell(row.summary) if row.summary else [("…", "faint")],
        lambda row: order(row.summary) if row.summary else None,
    )


def _accuracy(summary: RunSummary) -> float | None:
    return (summary.fields_correct or 0) / summary.fields_total if summary.fields_total else None


def _status(row: RunRow) -> Line:
    failed = row.summary.failed if row.summary and row.run.status != "failed" else 0
    return joined([[(f"! {failed:,} failed", "loss")] if failed else [], run_status(row.run)], (", ", "muted"))


FIELDS = (
    _RunColumn(
        Column("run", 0, least=22),
        lambda row: [("╰ " if row.is_arm else "", "muted"), label(row.name, "" if row.is_arm else "bold", 48)],
        lambda row: row.run.name.casefold(),
    ),
    _RunColumn(
        Column("pipeline", 0, least=10, optional=5),
        lambda row: [label(row.run.pipeline, "muted", 32)] if row.run.pipeline != row.run.name else [],
        lambda row: row.run.pipeline.casefold(),
    ),
    _RunColumn(
        Column("model", 0, least=13, optional=2),
        lambda row: [label(row.model, "muted", 32)] if row.model else [],
        lambda row: row.model or None,
    ),
    _RunColumn(
        Column("traces", 0, True, optional=4),
        lambda row: [(number(row.run.traces), "")],
        lambda row: row.run.traces,
    ),
    _read(
        Column("accuracy", 0, True),
        lambda run: [(fraction(run.fields_correct, run.fields_total), "")] if run.fields_total else [],
        _accuracy,
    ),
    _read(
        Column("tokens", 0, True),
        lambda run: [(number(run.usage.tokens), "")] if run.usage.llm_calls else [],
        lambda run: run.usage.tokens,
    ),
    _read(Column("time", 0, True), lambda run: [(duration(run.latency.p50), "")], lambda run: run.latency.p50),
    _read(Column("losses", 0, True), lambda run: losses_mark(known_losses(run)), known_losses),
    _RunColumn(
        Column("status", 0, least=13),
        _status,
        lambda row: plain(_status(row)) or None,
    ),
    _RunColumn(
        Column("started", 0, optional=3),
        lambda row: [(moment(row.run.start_ns), "muted")],
        lambda row: row.run.start_ns,
    ),
    _RunColumn(Column("id", 0, optional=6), lambda row: [label(row.run.id[:8], "muted")], lambda row: row.run.id),
)
STARTED = 9


def cells(row: RunRow) -> list[Line]:
    return [field.cell(row) for field in FIELDS]


def columns(rows: Sequence[RunRow], by: int, descending: bool) -> list[Column]:
    sized = []
    for place, field in enumerate(FIELDS):
        column = field.column
        title = f"{column.title} {'▾' if descending else '▴'}" if place == by else column.title
        # The column that sets the order stays in view, unless it is the usual order.
        optional = 0 if place == by != STARTED else column.optional
        shown = [field.cell(row) for row in rows]
        width = widest(title, shown) if any(shown) or place == by else 0
        # Runs of one name are told apart by when they started.
        if place == STARTED and len({row.run.name for row in rows}) < len(rows):
            optional = 1
        sized.append(replace(column, title=title, width=width, optional=optional))
    return sized


def arranged(
    runs: Sequence[RunInfo], summaries: Mapping[str, RunSummary], words: str, by: int, descending: bool
) -> list[RunRow]:
    """The runs that match every word, in order, each followed by the arms of its ablations."""
    rows = {run.id: RunRow(run, summaries.get(run.id)) for run in runs}
    rows = {id: row for id, row in rows.items() if _matches(row, words.casefold().split())}
    arms: dict[str, list[RunRow]] = {}
    tops = []
    for row in rows.values():
        parent = rows.get(row.run.parent or "")
        if parent and parent.run.parent not in rows:
            arms.setdefault(parent.run.id, []).append(RunRow(row.run, row.summary, True))
        else:
            tops.append(row)
    order = FIELDS[by].order
    known = sorted((row for row in tops if order(row) is not None), key=order, reverse=descending)  # type: ignore[arg-type]
    unknown = [row for row in tops if order(row) is None]
    return [each for row in (*known, *unknown) for each in (row, *arms.get(row.run.id, ()))]


def _matches(row: RunRow, words: list[str]) -> bool:
    if not words:
        return True
    info = row.run
    lossy = "losses" if row.summary and row.summary.losses else ""
    text = " ".join([info.name, info.pipeline, info.id, info.status, row.model, plain(_status(row)), lossy]).casefold()
    return all(word in text for word in words)


def empty_store(folder: Path, listening: str | None, width: int) -> Layout:
    ways = (
        ("handoff-trace demo", "see a pipeline lose its plan, with no model"),
        ("handoff-trace exec -- python app.py", "trace your own program"),
        ("handoff-trace import FILE", "bring in spans that you already have"),
    )
    lines = [hanging([(f"  {way:<37}", "accent")], [(what, "muted")], width) for way, what in ways]
    if width < 60:
        lines = [paragraph(way, width, "accent") for way, _ in ways]
    if listening:
        lines += [GAP, paragraph("Or start any program that sends OpenTelemetry spans, with:", width)]
        lines += [GAP, paragraph(f"  OTEL_EXPORTER_OTLP_ENDPOINT={listening}", width, "accent")]
    title = Wrapped([("No runs yet", "bold"), (f" in {folder}", "muted")], width)
    wait = paragraph("Run one of these in another terminal, and it appears here as it goes:", width)
    return Stack(
        [GAP, title, GAP, wait, GAP, *lines, GAP, paragraph("For another store, pass --store DIR.", width, "muted")]
    )
