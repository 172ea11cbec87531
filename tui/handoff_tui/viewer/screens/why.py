"""Facts, each followed through a trace to where it vanished."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.model.findings import Analysis
from handoff_trace.results.why import FactPath, follow, follow_expected
from handoff_trace.store.search import literal_pattern
from handoff_tui.reports.blocks import Block, Heading, Lines, Table
from handoff_tui.reports.why import why_blocks
from handoff_tui.viewer.layout.lines import Line, fit, label
from handoff_tui.viewer.layout.stacking import Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.navigator import Position
from handoff_tui.viewer.pages.marks import trace_name
from handoff_tui.viewer.pages.reasons import lost_facts
from handoff_tui.viewer.pages.values import sentence
from handoff_tui.viewer.screens.base import OfTrace
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows

_NOTHING = "This trace has no expected values and lost no text. To follow any text, search with / and press w."


class WhyScreen(OfTrace):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the diff that lost the fact, or the last span that had it"),
    ]
    AUTO_FOCUS = "#facts"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str, facts: Sequence[str]) -> None:
        """Without `facts`, it follows the task's expected values and whatever the trace lost."""
        super().__init__(session, run_id, trace_id)
        self._given = facts
        self.facts: Rows[str] = Rows("Facts", id="facts", key=str)
        self._path = PagePane("Where it went", id="path")
        self._analysis: Analysis | None = None

    def panes(self) -> ComposeResult:
        yield self.facts
        yield self._path

    def on_mount(self) -> None:
        self.reading.run(self._load, self._show)

    def crumbs(self) -> Sequence[str]:
        trace = self._analysis.trace if self._analysis else None
        return [self.run_name(self.run_id), trace_name(trace) if trace else "…", "why"]

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if (analysis := self._analysis) and (fact := self.facts.item):
            self.reading.run(lambda: follow(analysis, fact), self._open)

    @on(Rows.Moved)
    def _moved(self) -> None:
        if (analysis := self._analysis) and (fact := self.facts.item):
            self._path.show(lambda width: spaced([_block(b, width) for b in why_blocks([follow(analysis, fact)])]))

    def _open(self, path: FactPath) -> None:
        if path.finding:
            self.viewer.open_diff(Position(self.run_id, self.trace_id, path.finding.handoff_id))
        else:
            last = path.sightings[-1].span_id if path.sightings else None
            self.viewer.open_trace(self.run_id, self.trace_id, last, literal_pattern(path.text))

    def _load(self) -> tuple[Analysis, dict[str, str]]:
        """Each fact, and why it is listed."""
        analysis = self.read_analysis()
        if self._given:
            return analysis, dict.fromkeys(self._given, "")
        expected = sorted(follow_expected(analysis), key=lambda path: path.arrived)
        facts = {path.text: "expected  " for path in expected}
        return analysis, facts | {fact: "lost      " for fact in lost_facts(analysis.findings) if fact not in facts}

    def _show(self, loaded: tuple[Analysis, dict[str, str]]) -> None:
        self._analysis, facts = loaded
        self.facts.show(
            list(facts),
            (),
            lambda fact: [[(facts[fact], "muted"), label(fact)]],
            partial(paragraph, _NOTHING, role="muted"),
        )
        self.repaint_bars()


def _block(block: Block, width: int) -> Layout:
    if isinstance(block, Heading):
        return Wrapped([(block.text, "loss bold" if block.tone == "loss" else "bold")], width)
    if isinstance(block, Lines):
        return Stack(Wrapped(sentence(line), width) for line in block.lines)
    assert isinstance(block, Table)
    return _table(block, width)


def _table(table: Table, width: int) -> Layout:
    """The last column is wrapped."""
    rows = [row.cells for row in table.rows]
    most = width // len(table.headers)
    widths = [min(max(map(cell_len, column)), most) + 2 for column in zip(*rows, strict=True)][:-1]

    def lead(cells: tuple[str, ...]) -> Line:
        sized = enumerate(zip(cells, widths, strict=False))
        return [
            piece for place, (cell, room) in sized for piece in fit([label(cell, "muted" if place else "bold")], room)
        ]

    return Stack(hanging(lead(cells), [(cells[-1], "")], width) for cells in rows)
