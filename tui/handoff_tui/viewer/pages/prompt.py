"""A model call: its prompt, with each stretch in the colour of its source and each gap marked, and its reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message
from handoff_trace.phrases import counted
from handoff_trace.results.prompts import Passage, Prompt, prompt_of, tool_names
from handoff_tui.reports.origins import colours_of, cut_note, doubts_about
from handoff_tui.viewer.layout.lines import Line, Styled, fit, label
from handoff_tui.viewer.layout.stacking import Layout, Margin, Stack, heading
from handoff_tui.viewer.layout.wrapping import Wrapped, paragraph
from handoff_tui.viewer.pages.values import INDENT, value_layout

# Neighbours in a bar differ in shade as well as colour.
_SHADES = "█▓▒"
_WIDEST_NAME, _LONGEST_LABEL = 18, 40
_PUNCTUATION = re.compile(r"[^\w\n]*")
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
        self._prompt, self._colours, self._tools = prompt, colours, tool_names(call)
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
        tool = self._tools.get(message.tool_call_id) if message.role == "tool" else None
        yield "", heading([label(message.role, "bold"), label(f" · {tool}" if tool else "", "muted")], width)
        for block in _blocks(passages):
            first = _owner(block) or block[0]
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


def _blocks(passages: Sequence[Passage]) -> list[list[Passage]]:
    """A value's passages stay together, and with the label before them and the punctuation after them on their line."""
    blocks: list[list[Passage]] = [[]]
    for place, passage in enumerate(passages):
        owner, following = _owner(blocks[-1]), passages[place + 1].value if place + 1 < len(passages) else None
        if owner and owner.value is (passage.value or following):
            blocks[-1].append(passage)
        elif passage.value:
            blocks[-1:] = [blocks[-1], [passage]] if owner else [[*blocks[-1], passage]]
        else:
            end = found.end() if owner and (found := _PUNCTUATION.match(passage.text)) else 0
            start = max(passage.text.rfind("\n") + 1, end)
            start = start if following and len(passage.text) - start <= _LONGEST_LABEL else len(passage.text)
            after, own, before = (replace(passage, text=passage.text[a:b]) for a, b in pairwise((0, end, start, None)))
            blocks[-1:] = [[*blocks[-1], after], [own], [before]]
    return [block for block in blocks if any(passage.text.strip() for passage in block)]


def _owner(block: Sequence[Passage]) -> Passage | None:
    return next((passage for passage in block if passage.value), None)


def _extras(message: Message, width: int) -> Iterator[Layout]:
    if message.reasoning:
        yield paragraph(f"(thinking) {message.reasoning}", width, "muted italic")
    if message.media:
        yield paragraph(f"({counted(len(message.media), 'attachment')})", width, "muted italic")
    for tool in message.tool_calls:
        yield Wrapped([("→ calls ", "muted"), (tool.name, "model bold")], width)
        if tool.arguments:
            yield Margin(value_layout(tool.arguments, width - 2), INDENT)
