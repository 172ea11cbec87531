"""What every full screen has: where you are at the top, and the keys that work at the bottom."""

from collections.abc import Sequence
from itertools import groupby
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from handoff_trace.model.findings import Analysis
from handoff_tui.viewer.background import Background
from handoff_tui.viewer.layout.lines import Line, joined, label, plain, width_of
from handoff_tui.viewer.navigator import Navigator, Position
from handoff_tui.viewer.pages.marks import run_status
from handoff_tui.viewer.session import ViewerSession
from handoff_tui.viewer.widgets.bars import Bar, BarItem
from handoff_tui.viewer.widgets.page_pane import PagePane
from handoff_tui.viewer.widgets.pane import Pane
from handoff_tui.viewer.widgets.rows import Rows

# In columns. From this width, panes stand side by side.
WIDE = 130
# Where these stand among a screen's own keys at the bottom. Keys that do not fit go from the right, except "back".
_ORDER = {"app.loss(1)": -1, "app.search": 1, "back": 2}


class ViewerScreen(Screen[None], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "app.loss(1)", "next loss", tooltip="Go to the diff of the next loss"),
        Binding("N", "app.loss(-1)", "Go to the diff of the previous loss", show=False),
        Binding("slash", "app.search", "search", tooltip="Search the payloads"),
        Binding("escape", "back", "back", tooltip="Go back"),
        Binding("tab", "app.focus_next", "Go to the next pane", show=False),
        Binding("shift+tab", "app.focus_previous", "Go to the previous pane", show=False),
        Binding("z", "zoom", "Let the pane fill the screen, or put it back", show=False),
        Binding("y", "app.copy", "Copy what is shown", show=False),
        Binding("p", "app.open_in('PAGER')", "Open what is shown in $PAGER", show=False),
        Binding("e", "app.open_in('EDITOR')", "Open what is shown in $EDITOR", show=False),
        Binding("x", "app.export", "Send the run to Jaeger, once you confirm", show=False),
        Binding("d", "app.switch_theme", "Switch between dark and light", show=False),
        Binding("ctrl+p,colon", "app.command_palette", "Open the command palette", show=False),
        Binding("question_mark", "app.help", "List the keys", show=False),
        Binding("q,ctrl+c", "app.quit", "Quit", show=False),
    ]
    ALLOW_IN_MAXIMIZED_VIEW = "#place, #keys"

    def __init__(self, session: ViewerSession) -> None:
        super().__init__()
        self.session, self.reading = session, Background(self)

    @property
    def viewer(self) -> Navigator:
        return cast(Navigator, self.app)

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def position(self) -> Position | None:
        """Where the search for the next loss starts, and which run is meant."""
        raise NotImplementedError

    def crumbs(self) -> Sequence[str]:
        """The way here from the list of runs."""
        return ()

    def store_changed(self) -> None:
        """Called when the screen comes to the front, and when the store changes while it is there."""

    def text(self) -> str:
        """What is copied, or opened in a pager. Called in a thread."""
        pane = self.focused
        if isinstance(pane, PagePane):
            return "\n".join(plain(pane.shown.line(y)).rstrip() for y in range(pane.shown.height))
        return pane.as_text() if isinstance(pane, Rows) else ""

    def run_name(self, run_id: str) -> str:
        run = self.session.find(run_id)
        return run.name if run else run_id

    def compose(self) -> ComposeResult:
        yield Bar(self._place, id="place")
        yield from self.panes()
        yield Bar(self._keys, id="keys")

    def on_screen_resume(self) -> None:
        self.store_changed()
        self.repaint_bars()

    def on_descendant_focus(self) -> None:
        self.repaint_bars()

    def repaint_bars(self) -> None:
        self.query(Bar).refresh()

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif isinstance(self.focused, Pane):
            self.maximize(self.focused, container=False)

    def status(self) -> Line:
        position = self.position()
        run = self.session.find(position.run_id) if position else None
        return run_status(run) if run else []

    def _place(self, width: int) -> tuple[list[BarItem], BarItem]:
        crumbs = [[label(crumb, "", max(width // 3, 40))] for crumb, _ in groupby(self.crumbs())]
        way = joined([[("handoff-trace", "accent bold")], *crumbs], (" › ", "muted"))
        status = joined([self.viewer.activity(), self.status()])
        if width_of(way) + width_of(status) >= width and crumbs:
            way = way[2:]
        return [BarItem(way, "back")], BarItem([(" ", ""), *status])

    def _keys(self, width: int) -> tuple[list[BarItem], BarItem]:
        shown: dict[str, Binding] = {}
        for active in self.active_bindings.values():
            if active.binding.show:
                shown.setdefault(active.binding.action, active.binding)
        help = BarItem(
            [("? ", "accent bold"), ("help  ", "muted"), ("q ", "accent bold"), ("quit", "muted")], "app.help"
        )
        parts = {
            action: BarItem(
                [(f"{self.app.get_key_display(binding)} ", "accent bold"), (f"{binding.description}  ", "")],
                f"app.simulate_key({binding.key!r})",
            )
            for action, binding in sorted(shown.items(), key=lambda each: _ORDER.get(each[0], 0))
        }
        for action in reversed([action for action in parts if action != "back"]):
            if sum(width_of(part.line) for part in (*parts.values(), help)) > width:
                del parts[action]
        return list(parts.values()), help


class OfTrace(ViewerScreen):
    """A screen about one trace."""

    def __init__(self, session: ViewerSession, run_id: str, trace_id: str) -> None:
        super().__init__(session)
        self.run_id, self.trace_id = run_id, trace_id

    def position(self) -> Position:
        return Position(self.run_id, self.trace_id)

    def read_analysis(self) -> Analysis:
        """Called in a thread."""
        return self.session.analysis(self.run_id, self.trace_id)
