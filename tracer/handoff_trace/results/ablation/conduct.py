"""What a program did on one task, taken apart so that a decision can be told from its wording.

A model that samples words every reply anew. It still calls the same tool, with the same verdict, and takes the same
route. So each of those is an aspect of its own, and only long texts are wording.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from handoff_trace.model.answer import answer_of
from handoff_trace.model.payloads import as_text, parsed
from handoff_trace.model.trace import Call, Node, Step, Tool, Trace
from handoff_trace.record.holding import HARMLESS_TYPES
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload

WORDING, ANSWER, ROUTE = "the wording", "the answer", "the route"
_MOST_WORDS, _MOST_CHARS, _MOST_ITEMS = 3, 40, 10
_SHOWN_CHARS = 160
# A field of what the program did: its aspect, its place and its value.
_Part = tuple[str, str, Payload]


class Action(NamedTuple):
    tool: str
    arguments: Payload
    # A model asked for it, or else it is a tool's span. Most actions are seen both ways.
    is_asked: bool

    def __str__(self) -> str:
        named = self.arguments.items() if isinstance(self.arguments, dict) else [("", self.arguments)]
        given = ", ".join(f"{name}={as_text(value)}".lstrip("=") for name, value in named if value is not UNRECORDED)
        return f"{self.tool}({given})"

    @property
    def in_brief(self) -> str:
        return text if len(text := " ".join(str(self).split())) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…)"


def is_deed(aspect: str) -> bool:
    """Whether the aspect is one of what the program does, and not of what it says."""
    return aspect == ROUTE or " given to " in aspect or aspect.startswith(("the calls to ", "what is sent to "))


def is_action(node: Node) -> bool:
    """Whether it is a tool that may do something, and does not merely delegate or retrieve."""
    kind = node.span.attributes.get(keys.TOOL_TYPE)
    return isinstance(node, Tool) and not node.is_retriever and kind not in HARMLESS_TYPES


def can_hold(node: Node) -> bool:
    """Whether it is a tool that an experiment can answer from the record."""
    attributes = node.span.attributes
    return is_action(node) and bool(attributes.get(keys.TOOL_HOLDABLE, attributes.get(keys.TOOL_EXACT)))


def actions_of(trace: Trace, until_ns: int | None = None) -> list[Action]:
    actions = []
    for node in _outside_tools(trace, until_ns):
        if isinstance(node, Call):
            actions += [Action(each.name, each.arguments, True) for reply in node.replies for each in reply.tool_calls]
        elif is_action(node):
            actions.append(Action(node.span.name, node.input, False))
    return actions


def shown(trace: Trace, until_ns: int | None = None) -> str:
    """Its tool calls and its answer, a line each."""
    actions = actions_of(trace, until_ns)
    asked = {action.tool for action in actions if action.is_asked}
    lines = [str(action) for action in actions if action.is_asked or action.tool not in asked]
    answer = None if until_ns else answer_of(trace)
    return "\n".join([*lines, *([as_text(answer.value)] if answer else [])])


def changes(
    before: Trace, after: Trace, until_ns: int | None, is_same: Callable[[Payload, Payload], bool], *, routes: bool
) -> dict[str, list[Payload]]:
    """By aspect, the values of `after` where it differs. What a stopped task never got to is no difference."""

    def differing(aspects: Callable[[Trace, int | None], Iterable[_Part]]) -> dict[str, list[Payload]]:
        old, new = _numbered(aspects(before, None)), _numbered(aspects(after, until_ns))
        found: dict[str, list[Payload]] = {}
        for key in sorted(new if until_ns else old | new):
            if key not in old or key not in new or not is_same(old[key], new[key]):
                found.setdefault(key[0], []).append(new.get(key))
        return found

    # A decision on the way explains a change, and is none by itself.
    found = differing(partial(_outcome, fields=before.expected, routes=routes))
    return differing(partial(_decisions, fields=before.expected)) | found if found else {}


def _outcome(trace: Trace, until_ns: int | None, fields: Collection[str], *, routes: bool) -> Iterator[_Part]:
    for action in actions_of(trace, until_ns):
        where = f"{action.tool} {action.is_asked}"
        yield f"the calls to {action.tool}", where, True
        yield from _parts(action.arguments, f"given to {action.tool}", where)
    if answer := None if until_ns else answer_of(trace, fields):
        yield from _parts(parsed(answer.value), "in the answer", "", ANSWER)
    if routes and not until_ns:
        yield ROUTE, "", sorted({node.name for node in _outside_tools(trace, None) if isinstance(node, Step)})


def _decisions(trace: Trace, until_ns: int | None, fields: Collection[str]) -> Iterator[_Part]:
    final = answer.call if (answer := answer_of(trace, fields)) else None
    for call in _outside_tools(trace, until_ns):
        if isinstance(call, Call) and call.reply and call is not final:
            step = trace.owner_of(call).name
            yield from (part for part in _parts(parsed(call.reply), f"from {step}", step) if part[0] != WORDING)


def _parts(value: Payload, whose: str, where: str, whole: str = "") -> Iterator[_Part]:
    if not isinstance(value, dict):
        yield (whole or f"the value {whose}") if _is_label(value) else WORDING, where, value
        return
    for name, field in value.items():
        yield from _parts(field, whose, f"{where} {name}", f'"{name}" {whose}')


def _is_label(value: Payload) -> bool:
    if isinstance(value, list):
        return len(value) <= _MOST_ITEMS and all(map(_is_label, value))
    if isinstance(value, dict):
        return all(map(_is_label, value.values()))
    return not isinstance(value, str) or (len(value) <= _MOST_CHARS and len(value.split()) <= _MOST_WORDS)


def _numbered(aspects: Iterable[_Part]) -> dict[tuple[str, str, int], Payload]:
    counts: Counter[tuple[str, str]] = Counter()
    numbered = {}
    for aspect, where, value in aspects:
        counts[aspect, where] += 1
        numbered[aspect, where, counts[aspect, where]] = value
    return numbered


def _outside_tools(trace: Trace, until_ns: int | None) -> Iterator[Node]:
    """What goes on inside a tool does not happen again while the tool is held back."""
    for node in trace.nodes:
        if (not until_ns or node.start_ns <= until_ns) and not any(map(can_hold, trace.ancestors(node))):
            yield node
