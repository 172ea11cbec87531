"""What opens over a screen: the help, and a question."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from handoff_tui.viewer.layout.stacking import Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import hanging, paragraph
from handoff_tui.viewer.widgets.page_pane import PagePane

_MARKS = (
    ("✗", "A loss, a wrong answer, or a fact that was left out"),
    ("·", "A note: a change that is no loss"),
    ("✂", "Where a text was cut"),
    ("− +", "Produced and not seen; seen and not produced"),
    ("14%", "On the map, the share of a row's values that reached the column's step"),
    ("○", "A value that reached nobody, or is not in this prompt"),
    ("↺", "A loss inside one step"),
    ("• ◆ ƒ →", "A step, a model call, a tool call, a value on its way"),
    ("!", "A failure"),
)


class QuestionScreen(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("escape,n,q", "dismiss(False)", "No"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__(classes="dialog")
        self._question = question

    def compose(self) -> ComposeResult:
        yield PagePane(id="question")

    def on_mount(self) -> None:
        self.query_one(PagePane).show(lambda width: paragraph(self._question, width), "", "y yes · esc no")


class HelpScreen(ModalScreen[None]):
    """The keys and the marks, with the keys of the screen behind it first."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, sections: list[tuple[str, list[tuple[str, str]]]]) -> None:
        super().__init__(classes="dialog")
        self._sections = sections

    def compose(self) -> ComposeResult:
        yield PagePane(id="help")

    def on_mount(self) -> None:
        reader = self.query_one(PagePane)
        reader.retitle("Help", "↑↓ scroll · esc closes")
        reader.show(self._page)

    def _page(self, width: int) -> Layout:
        def section(title: str, rows: list[tuple[str, str]]) -> Layout:
            lines = (hanging([(f"{keys:<18}", "accent bold")], [(what, "")], width) for keys, what in rows)
            return Stack([heading([(title, "bold")], width), *lines])

        layouts = [section(title, rows) for title, rows in self._sections]
        return spaced([layouts[0], section("Marks", list(_MARKS)), *layouts[1:]])
