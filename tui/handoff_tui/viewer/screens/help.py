"""The keys and the marks, with the keys of the screen behind it first."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from handoff_tui.viewer.keymap import SECTIONS, keys_of
from handoff_tui.viewer.layout.blocks import Block, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import hanging
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.widgets.reader import Reader

_MARKS = (
    ("✗", "A loss, or a wrong answer"),
    ("·", "A note: a change that is no loss"),
    ("✂", "Where a text was cut"),
    ("− +", "Produced and not seen; seen and not produced"),
    ("14%", "On an arrow, the share of the payload that arrived"),
    ("• ◆ ƒ →", "A step, an LLM call, a tool call, a handoff"),
    ("!", "A failure"),
)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, about: type[ViewerScreen]) -> None:
        super().__init__(classes="dialog")
        self._about = about

    def compose(self) -> ComposeResult:
        yield Reader(id="help")

    def on_mount(self) -> None:
        reader = self.query_one(Reader)
        reader.retitle("Help", "↑↓ scroll · esc closes")
        reader.show(self._page)

    def _page(self, width: int) -> Block:
        def section(title: str, rows: list[tuple[str, str]]) -> Block:
            lines = (hanging([(f"{keys:<18}", "accent bold")], [(what, "")], width) for keys, what in rows)
            return Stack([heading([(title, "bold")], width), *lines])

        here = sorted(SECTIONS, key=lambda each: (not issubclass(self._about, each[1]), ViewerScreen in each[1]))
        blocks = [section(title, [(" ".join(keys), what) for keys, what in keys_of(of)]) for title, _, of in here]
        return spaced([*blocks[:2], section("Marks", list(_MARKS)), *blocks[2:]])
