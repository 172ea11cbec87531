"""What prompts are made of, and what left the context."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from handoff_trace.results.prompts import Ingredient, PromptMakeup
from handoff_tui.viewer.layout.lines import Line, Styled, joined, label
from handoff_tui.viewer.layout.stacking import Fixed, Layout, Stack, heading, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, paragraph
from handoff_tui.viewer.pages.conversation import message_layout
from handoff_tui.wording import counted

_SHADES: dict[Ingredient, Styled] = {
    "instructions": ("░", "muted"),
    "history": ("█", "accent"),
    "tool results": ("▒", "note"),
}
LEGEND = "  ".join(f"{shade} {name}" for name, (shade, _) in _SHADES.items())


def makeup_bar(prompt: PromptMakeup, largest: int, width: int) -> Line:
    """`largest` characters fill the width. Any part that is there shows."""
    room = max(width - len(_SHADES), 1)
    edges = (round(total * room / (largest or 1)) for total in accumulate(prompt.sizes.values(), initial=0))
    return [
        (_SHADES[name][0] * max(end - start, size > 0), _SHADES[name][1])
        for (name, size), (start, end) in zip(prompt.sizes.items(), pairwise(edges), strict=True)
    ]


def context_mark(prompts: Sequence[PromptMakeup]) -> Line:
    summarised = sum(len(prompt.left) for prompt in prompts if prompt.summarised)
    trimmed = sum(len(prompt.left) for prompt in prompts) - summarised
    counts = {"summarised": summarised, "trimmed": trimmed, "shortened": sum(len(p.shortened) for p in prompts)}
    said = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
    return [(f"✂ {said}", "note")] if said else []


def prompt_layout(prompt: PromptMakeup, width: int) -> Layout:
    sizes = joined([[(f"{name} ", "muted"), (f"{size:,}", "")] for name, size in prompt.sizes.items()])
    top: list[Layout] = [
        Wrapped([*sizes, (f" characters, in {counted(len(prompt.call.messages), 'message')}", "muted")], width)
    ]
    if prompt.call.partial:
        top.append(
            paragraph("The model saw more than was recorded, so what left its context is unknown.", width, "note")
        )
    return spaced([Stack(top), departures(prompt, width)])


def departures(prompt: PromptMakeup, width: int) -> Layout:
    """The messages that this prompt no longer holds whole, as they were."""
    gone = "A summary replaced these in" if prompt.summarised else "These left"
    sections = []
    for title, messages in ((gone, prompt.left), ("These are shorter in", prompt.shortened)):
        top = heading([("✂ ", "note"), label(f"{title} the context of {prompt.step}", "note bold")], width)
        sections.append(
            Stack([top, *(message_layout(message, width) for message in messages)]) if messages else Fixed()
        )
    return spaced(sections)
