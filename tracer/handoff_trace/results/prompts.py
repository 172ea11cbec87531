"""What each prompt is made of, and what left the context between one prompt and the next."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message

Ingredient = Literal["instructions", "history", "tool results"]
_INGREDIENTS: dict[str, Ingredient] = {"system": "instructions", "tool": "tool results"}
# Several agents can have steps of one name, so the prompt that one continues is looked for among this many.
_RIVALS = 8
# A message that starts with the same characters as one that is gone, and is shorter, is what is left of it.
_OPENING = 24


@dataclass(frozen=True, slots=True, kw_only=True)
class PromptMakeup:
    trace_id: str
    call: Call
    step: str
    # In characters.
    sizes: dict[Ingredient, int]
    # The messages of the step's prompt and reply before that are gone from this one, and those that are shorter.
    left: tuple[Message, ...] = ()
    shortened: tuple[Message, ...] = ()
    # A summary stands in for what left.
    summarised: bool = False


def prompts_over_time(analyses: Iterable[Analysis]) -> Iterator[PromptMakeup]:
    """Each model call of a trace, or of the turns of a conversation, in order."""
    earlier: dict[str, deque[Call]] = {}
    for analysis in analyses:
        summarised = {handoff.call_id for handoff in analysis.handoffs if handoff.facts}
        for call in analysis.trace.calls:
            step = analysis.trace.name_of(call)
            before = _continued(call, earlier.setdefault(step, deque(maxlen=_RIVALS)), call.id in summarised)
            gone = _gone(before, call) if before else []
            shortened = [message for message in gone if any(_remains(message, now) for now in call.messages)]
            yield PromptMakeup(
                trace_id=analysis.trace.id,
                call=call,
                step=step,
                sizes=_sizes(call),
                left=tuple(message for message in gone if message not in shortened),
                shortened=tuple(shortened),
                summarised=bool(gone) and call.id in summarised,
            )
            earlier[step].append(call)


def _sizes(call: Call) -> dict[Ingredient, int]:
    sizes: dict[Ingredient, int] = dict.fromkeys(get_args(Ingredient), 0)
    for message in call.messages:
        size = len(message.text) + sum(len(as_text(tool.arguments)) for tool in message.tool_calls)
        sizes[_INGREDIENTS.get(message.role, "history")] += size
    return sizes


def _continued(call: Call, earlier: deque[Call], is_summarised: bool) -> Call | None:
    """The call whose conversation this one goes on with. Calls that only share a template continue none."""
    if call.partial:
        return None
    now = set(map(_identity, call.messages))
    replied_to = (other for other in reversed(earlier) if not now.isdisjoint(map(_identity, other.replies)))
    alike = (other for other in reversed(earlier) if is_summarised and len(_talk(other)) > 2)
    return next(replied_to, None) or next(alike, None)


def _gone(before: Call, call: Call) -> list[Message]:
    now = set(map(_identity, call.messages))
    return [message for message in _talk(before) if _identity(message) not in now]


def _talk(call: Call) -> list[Message]:
    return [message for message in (*call.messages, *call.replies[:1]) if message.role != "system"]


def _identity(message: Message) -> Hashable:
    return message.text.strip(), message.tool_call_id, tuple(tool.id or tool.name for tool in message.tool_calls)


def _remains(gone: Message, now: Message) -> bool:
    is_same_result = gone.tool_call_id is not None and now.tool_call_id == gone.tool_call_id
    starts_alike = now.role == gone.role and len(now.text) >= _OPENING and gone.text.startswith(now.text[:_OPENING])
    return len(now.text) < len(gone.text) and (is_same_result or (starts_alike and gone.tool_call_id is None))
