"""Facts, each followed through a trace to where it vanished."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from handoff_trace.model.findings import Analysis
from handoff_trace.results.why import FactPath, follow, follow_expected
from handoff_trace.store.search import literal_pattern
from handoff_tui.reports.why import why_blocks
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import label
from handoff_tui.viewer.layout.wrapping import paragraph
from handoff_tui.viewer.losses import Position
from handoff_tui.viewer.pages.marks import trace_name
from handoff_tui.viewer.pages.reasons import lost_facts
from handoff_tui.viewer.pages.report import report_layout
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.rows import Rows

_NOTHING = "This trace has no expected values and lost no text. To follow any text, search with / and press w."


class WhyScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Open the diff that lost the fact, or the last span that had it"),
    ]
    AUTO_FOCUS = "#facts"

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str, facts: Sequence[str]) -> None:
        """Without `facts`, it follows the task's expected values and whatever the trace lost."""
        super().__init__(session)
        self._run_id, self._trace_id, self._given = run_id, trace_id, facts
        self.facts: Rows[str] = Rows("Facts", id="facts", key=str)
        self._path = PagePane("Where it went", id="path")
        self._reading = Background(self)
        self._analysis: Analysis | None = None

    def panes(self) -> ComposeResult:
        yield self.facts
        yield self._path

    def on_mount(self) -> None:
        self._reading.run(self._load, self._show)

    def crumbs(self) -> Sequence[str]:
        trace = self._analysis.trace if self._analysis else None
        return [self.run_name(self._run_id), trace_name(trace) if trace else "…", "why"]

    def position(self) -> Position:
        return Position(self._run_id, self._trace_id)

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if (analysis := self._analysis) and (fact := self.facts.item):
            self._reading.run(lambda: follow(analysis, fact), self._open)

    @on(Rows.Moved)
    def _moved(self) -> None:
        if (analysis := self._analysis) and (fact := self.facts.item):
            self._path.show(lambda width: report_layout(why_blocks([follow(analysis, fact)]), width))

    def _open(self, path: FactPath) -> None:
        if path.finding:
            self.viewer.open_diff(Position(self._run_id, self._trace_id, path.finding.handoff_id))
        else:
            last = path.sightings[-1].span_id if path.sightings else None
            self.viewer.open_trace(self._run_id, self._trace_id, last, literal_pattern(path.text))

    def _load(self) -> tuple[Analysis, dict[str, str]]:
        """Each fact, and why it is listed."""
        analysis = self.session.analysis(self._run_id, self._trace_id)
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
