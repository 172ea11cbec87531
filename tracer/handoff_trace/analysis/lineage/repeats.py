"""Messages that stand in one prompt more often than anyone said them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.conversations import PromptTurns
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.model.trace import Message


def repeated_messages(flow: Flow, links: Links, prompts: Sequence[PromptTurns]) -> Iterator[Fate]:
    # By a reply's text or a tool call's id: how often a model gave it, and how often it was there before any did.
    said, inherited, told = Counter[str](), Counter[str](), set[str]()
    for prompt in prompts:
        marks = [turn.tool_call_id or turn.text for turn in prompt.turns]
        counts = Counter(marks)
        for mark in counts.keys() - said.keys():
            inherited[mark] = counts[mark]
        turns = zip(prompt.turns, marks, strict=True) if len(counts) + counts[""] <= len(marks) else ()
        twice = [
            t for t, mark in turns if t.role != "user" and said[mark] and counts[mark] > said[mark] + inherited[mark]
        ]
        twice += [a for a, b in pairwise(prompt.turns) if a.role == "user" and a == b and _was_given_once(flow, a)]
        texts = [turn.text for turn in twice if turn.text not in told and flow.telling(turn.text)]
        told.update(texts)
        if texts and prompt.place.current and (piece := flow.pieces.get(texts[0])):
            write = replace(piece.value.write, value=texts[0])
            route = links.absent(write, prompt.place, prompt.place.consumer, seen=[texts[0]] * 2)
            yield Fate(outcome="doubled", route=replace(route, noun="message"), produced=texts[0], seen=texts[0])
        for reply in prompt.call.replies:
            said.update(filter(None, [reply.text, *(asked.id for asked in reply.tool_calls)]))


def _was_given_once(flow: Flow, message: Message) -> bool:
    """A user may say the same twice, but not in one turn."""
    piece = flow.pieces.get(message.text)
    if piece is None or piece.author not in ("user", "given") or piece.value.node.id not in flow.trace.by_id:
        return False
    return texts_of(piece.value.node.input).count(message.text) == 1
