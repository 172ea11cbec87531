"""A model call: its prompt, with each stretch in the colour of its source and each gap marked, and its reply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message
from handoff_trace.results.prompts import Passage, Prompt, prompt_of
from handoff_tui.reports.origins import colours_of, cut_note, doubts_about
from handoff_tui.viewer.layout.lines import Line, Styled, fit, label
from handoff_tui.viewer.layout.stacking import Layout, Margin, Stack, heading
from handoff_tui.viewer.layout.wrapping import Wrapped, paragraph
from handoff_tui.viewer.pages.values import INDENT, value_layout
from handoff_tui.wording import counted

# Neighbours in a bar differ in shade as well as colour.
_SHADES = "█▓▒"
_WIDEST_NAME = 18
Colours = Mapping[str, int]


def swatch(source: str, colours: Colours) -> Styled:
    if (number := colours.get(source)) is None:
        return "░", "muted"
    return _SHADES[number % len(_SHADES)], f"source{number}"


def call_layout(analysis: Analysis, call: Call, width: int) -> Layout:
    return PromptLayout(prompt_of(analysis, call), colours_of([analysis]), width)


def call_text(call: Call) -> str:
    turns = []
    for message in (*call.messages, *call.replies):
        calls = [f"{tool.name}({as_text(tool.arguments)})" for tool in message.tool_calls]
        turns.append("\n".join(filter(None, [f"[{message.role}]", message.reasoning, message.text, *calls])))
    return "\n\n".join(turns)


def message_layout(message: Message, width: int, title: str = "") -> Layout:
    """One message, without its origins."""
    text = [paragraph(message.text, width)] if message.text else []
    return Stack([heading([label(title or message.role, "bold")], width), *text, *_extras(message, width)])


class PromptLayout(Stack):
    """Each source is named in a margin, where its text begins a line. The value with the id `chosen` is picked out."""

    def __init__(self, prompt: Prompt, colours: Colours, width: int) -> None:
        call = prompt.call
        self.chosen: str | None = None
        self._prompt, self._colours = prompt, colours
        named = (len(passage.source) for passages in prompt.passages for passage in passages if passage.value)
        self._edge = min(max(named, default=0), _WIDEST_NAME, width // 5)
        self._room = width - self._edge - 3
        # By value id, the lines of each of its blocks.
        self._places: dict[str, list[range]] = {}
        layouts = [paragraph(doubt, width, "note") for doubt in doubts_about(call)]
        top = sum(layout.height for layout in layouts)
        for message, passages in zip(call.messages, prompt.passages, strict=True):
            for value_id, layout in self._message(message, passages, width):
                self._places.setdefault(value_id, []).append(range(top, top := top + layout.height))
                layouts.append(layout)
        super().__init__([*layouts, *(message_layout(reply, width, "reply") for reply in call.replies)])

    def line(self, y: int) -> Line:
        line = super().line(y)
        if self.chosen and any(y in lines for lines in self._places.get(self.chosen, ())):
            return [("┃ ", f"{role} bold") if text == "▎ " else (text, role) for text, role in line]
        return line

    def stops(self) -> Iterator[int]:
        return (lines.start for lines in self._places.get(self.chosen or "?", ()))

    def _message(self, message: Message, passages: Sequence[Passage], width: int) -> Iterator[tuple[str, Layout]]:
        yield "", heading([label(message.role, "bold")], width)
        for block in _blocks(passages):
            first = block[0]
            role = swatch(first.source, self._colours)[1] if first.value else ""
            name = [label(first.source, f"{role} bold")] if first.value else []
            text = Wrapped(list(self._pieces(block, role)), self._room)
            yield first.value.id if first.value else "", self._ruled(text, name, role)
        yield "", self._ruled(Stack(_extras(message, self._room)), [], "")

    def _ruled(self, layout: Layout, name: Line, role: str) -> Layout:
        rule: Line = [(" ", ""), ("▎ ", role or "faint")]
        return Margin(layout, [*fit(name, self._edge, right=True), *rule], [(" " * self._edge, ""), *rule])

    def _pieces(self, block: Sequence[Passage], role: str) -> Iterator[Styled]:
        for passage in block:
            text = passage.text.lstrip("\n") if passage is block[0] else passage.text
            mark = "cut" if passage.value and passage.value.id in self._prompt.lossy else "gap"
            if passage.cut_before:
                yield _unbroken(cut_note(passage.cut_before)), mark
            yield text.rstrip() if passage is block[-1] else text, role if passage.value else ""
            if passage.cut_after:
                yield _unbroken(cut_note(passage.cut_after)), mark


def _unbroken(text: str) -> str:
    return f" {text} ".replace(" ", "\xa0")


def _blocks(passages: Iterable[Passage]) -> list[list[Passage]]:
    """The passages of one value stay together, with the punctuation between them and after them."""
    blocks: list[list[Passage]] = []
    for passage in passages:
        if len(blocks) > 1 and passage.value and passage.value is blocks[-2][0].value and not blocks[-1][0].value:
            blocks[-2:] = [[*blocks[-2], *blocks[-1], passage]]
        elif blocks and (passage.value is blocks[-1][0].value or not any(map(str.isalnum, passage.text))):
            blocks[-1].append(passage)
        elif passage.text.strip():
            blocks.append([passage])
    return blocks


def _extras(message: Message, width: int) -> Iterator[Layout]:
    if message.reasoning:
        yield paragraph(f"(thinking) {message.reasoning}", width, "muted italic")
    if message.media:
        yield paragraph(f"({counted(len(message.media), 'attachment')})", width, "muted italic")
    for tool in message.tool_calls:
        yield Wrapped([("→ calls ", "muted"), (tool.name, "model bold")], width)
        if tool.arguments:
            yield Margin(value_layout(tool.arguments, width - 2), INDENT)
