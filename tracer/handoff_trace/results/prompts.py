"""What each prompt is made of, what it lacks, and what left it since the one before. All is read from the ledger."""

import functools
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from handoff_trace.model.findings import Analysis
from handoff_trace.model.ledger import Edge, Range, Stretch, Value
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Message, Trace

# The sources of what no step or tool made: the program's own wording, and the tools that the request describes.
PROGRAM, SCHEMAS = "program", "tool schemas"
# The source of what the program got by itself outside any step or tool, such as a page that it downloaded.
PROGRAM_DATA = "program data"
# The source of a user's message from a turn that the ledger does not reach back to.
EARLIER = "earlier turns"
# Several agents can have steps of one name, so the prompt that one continues is looked for among this many.
_RIVALS = 8


@dataclass(frozen=True, slots=True)
class Passage:
    """A part of a message that has one origin."""

    text: str
    source: str
    value: Value | None = None
    # How many characters of the value, just before and just after this part, are nowhere in the prompt.
    cut_before: int = 0
    cut_after: int = 0


@dataclass(frozen=True, slots=True)
class Prompt:
    """One call's prompt by origin."""

    call: Call
    # For each of its messages.
    passages: list[list[Passage]]
    # The values that it holds, with the characters of each that it holds, in order of first appearance.
    held: list[tuple[Value, int]]
    # The values that existed by then and are not in it, the latest first.
    absent: list[Value]
    # By source, in characters.
    sizes: Counter[str]
    # The ids of the values that a loss shortened on their way to it.
    lossy: frozenset[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """A prompt in the course of a trace or a conversation."""

    trace_id: str
    call: Call
    step: str
    # Counts the user's messages.
    number: int
    sizes: Counter[str]
    # What the prompt that it continues held and it lacks, and what it holds less of.
    left: tuple[Passage, ...]
    shortened: tuple[Passage, ...]
    # A summary stands in for what left.
    summarised: bool
    losses: int


@dataclass(slots=True)
class _Contents:
    """What some messages hold."""

    # Characters by source.
    sizes: Counter[str] = field(default_factory=Counter)
    # By its text, each value or other message with the characters that are there. Instructions are not among them.
    held: dict[str, tuple[Passage, int]] = field(default_factory=dict)
    # The model's own earlier words: their texts, and the ids of their spans and tool calls.
    replies: set[str | None] = field(default_factory=set)


def maker_of(producer: str | None, kind: str) -> str | None:
    """None for the run's input alone."""
    return producer or (PROGRAM_DATA if kind == "text" else None)


def source_of(value: Value) -> str:
    return "instructions" if value.kind == "instructions" else maker_of(value.producer, value.kind) or "input"


def tokens_of(call: Call, chars: int, sizes: Counter[str]) -> int | None:
    """An estimate: the server's count for the whole prompt, shared out by characters. None unless all is recorded."""
    if call.input_tokens is None or call.partial or call.rebuilt:
        return None
    return round(call.input_tokens * chars / max(sizes.total(), 1))


def prompt_of(analysis: Analysis, call: Call) -> Prompt:
    ledger = analysis.ledger
    # Stretches do not overlap, so they alone would make a value that quotes another look cut.
    taken: dict[str, list[Range]] = {}
    for edge in _edges_into(analysis, call):
        taken.setdefault(edge.value.id, []).extend(edge.arrived)
    values: dict[str, Value] = {}
    for message in call.messages:
        for stretch in ledger.made_of(message):
            value = values[stretch.value.id] = stretch.value
            taken.setdefault(value.id, []).append((0, len(value.text)) if value.text == message.text else stretch.taken)
    gaps = {value.id: _gaps(value, taken[value.id]) for value in values.values()}
    return Prompt(
        call,
        [list(_passages(m, ledger.made_of(m), speaker, gaps)) for m, speaker in _speakers(analysis.trace, call)],
        [(value, len(value.text) - sum(end - start for start, end in gaps[value.id])) for value in values.values()],
        _absent(analysis, call, taken.keys()),
        _contents(analysis, call, {}).sizes,
        _lossy(analysis, call, taken.keys()),
    )


def _edges_into(analysis: Analysis, call: Call) -> Iterator[Edge]:
    """A message has an edge only the first time, so earlier calls count if it still holds their new messages."""
    trace, messages = analysis.trace, set(map(_identity, call.messages))

    @functools.cache
    def is_continued(call_id: str) -> bool:
        if not isinstance(other := trace.by_id.get(call_id), Call) or other.start_ns > call.start_ns:
            return False
        places = reversed(range(len(other.messages)))
        start = next((place for place in places if other.messages[place].role == "assistant"), 0)
        rules = (message for message in other.messages[:1] if message.role != "user")
        return messages.issuperset(map(_identity, (*rules, *other.messages[start:])))

    for edge in (edge for edge in analysis.ledger.edges if edge.arrived):
        if edge.consumer_id == call.id or (edge.value.span_id in trace.by_id and is_continued(edge.consumer_id)):
            yield edge


def _identity(message: Message) -> Hashable:
    return message.role, message.text, message.tool_call_id, *(tool.id for tool in message.tool_calls)


def _absent(analysis: Analysis, call: Call, held: Set[str]) -> list[Value]:
    ledger, step = analysis.ledger, analysis.trace.name_of(call)
    texts = {value.text for value in ledger.values if value.id in held}
    earlier = (value for value in reversed(ledger.values) if value.time_ns <= call.start_ns and value.text.strip())
    # Another step's instructions were never meant for this one.
    return [v for v in earlier if v.text not in texts and (v.kind != "instructions" or v.producer == step)]


def _lossy(analysis: Analysis, call: Call, held: Set[str]) -> frozenset[str]:
    """A cut value stays cut in its step's later prompts. One that is absent was lost only where it was due."""
    step, due = analysis.trace.name_of(call), {call.id, *(outer.id for outer in analysis.trace.ancestors(call))}
    losses = {handoff.id for handoff in analysis.handoffs if any(finding.is_loss for finding in handoff.findings)}
    lost = (edge for edge in analysis.ledger.edges if edge.consumer == step and edge.handoff_id in losses)
    return frozenset(edge.value.id for edge in lost if edge.value.id in held or edge.consumer_id in due)


def prompts_over_time(analyses: Iterable[Analysis]) -> Iterator[Turn]:
    """Each model call of a trace, or of the turns of a conversation, in order."""
    # A message keeps the origin that it had when it was new. A later trace's ledger reaches back only a few turns.
    read: dict[Hashable, _Contents] = {}
    earlier: dict[str, deque[tuple[Call, _Contents]]] = {}
    # Several steps may be given one message of the user's. The next begins when one of them is asked again.
    number, last_turn = 0, dict[str, int]()
    for analysis in analyses:
        summarised = {handoff.call_id for handoff in analysis.handoffs if handoff.facts}
        losses = Counter(h.call_id for h in analysis.handoffs for finding in h.findings if finding.is_loss)
        for place, call in enumerate(analysis.trace.calls):
            step = analysis.trace.name_of(call)
            now, rivals = _contents(analysis, call, read), earlier.setdefault(step, deque(maxlen=_RIVALS))
            before = _continued(call, now, rivals, call.id in summarised)
            was = before.held if before else {}
            left = tuple(passage for text, (passage, _) in was.items() if text not in now.held)
            is_asked_again = before is not None and last_turn[step] == number and _is_asked(call)
            number += not place or (is_asked_again and call.id not in summarised)
            last_turn[step] = number
            yield Turn(
                trace_id=analysis.trace.id,
                call=call,
                step=step,
                number=number,
                sizes=now.sizes,
                left=left,
                shortened=tuple(old[0] for text, old in was.items() if now.held.get(text, old)[1] < old[1]),
                summarised=bool(left) and call.id in summarised,
                losses=losses[call.id],
            )
            rivals.append((call, now))


def _contents(analysis: Analysis, call: Call, read: dict[Hashable, _Contents]) -> _Contents:
    """`read` remembers messages, since a conversation repeats them in every call."""
    whole, step = _Contents(), analysis.trace.name_of(call)
    for message, speaker in _speakers(analysis.trace, call):
        key = step, _identity(message)
        if (part := read.get(key)) is None:
            part = read[key] = _in(message, analysis.ledger.made_of(message), speaker)
        for source, chars in part.sizes.items():
            whole.sizes[source] += chars
        # A later message may repeat a part of a value that an earlier one holds whole.
        whole.held |= {text: held for text, held in part.held.items() if held[1] > whole.held.get(text, (held, -1))[1]}
        whole.replies |= part.replies
    if isinstance(call.request, dict) and call.request.get("tools"):
        whole.sizes[SCHEMAS] = len(as_text(call.request["tools"]))
    return whole


def _in(message: Message, stretches: Sequence[Stretch], speaker: str) -> _Contents:
    contents = _Contents(replies={tool.id for tool in message.tool_calls if tool.id})
    for stretch in stretches:
        value, chars = stretch.value, stretch.end - stretch.start
        contents.sizes[source_of(value)] += chars
        if value.kind != "instructions":
            passage, known = contents.held.get(value.text, (Passage(value.text, source_of(value), value), 0))
            contents.held[value.text] = passage, known + chars
    if not stretches and message.text and message.role not in ("system", "developer"):
        contents.held[message.text] = Passage(message.text, speaker), len(message.text)
    if message.role == "assistant" and message.text:
        contents.replies |= {message.text, *(stretch.value.span_id for stretch in stretches)}
    arguments = sum(len(tool.name) + len(as_text(tool.arguments)) for tool in message.tool_calls)
    if rest := len(message.text) - contents.sizes.total() + len(message.reasoning) + arguments:
        contents.sizes[speaker] += rest
    return contents


def tool_names(call: Call) -> dict[str | None, str]:
    return {tool.id: tool.name for message in call.messages for tool in message.tool_calls}


def _speakers(trace: Trace, call: Call) -> Iterator[tuple[Message, str]]:
    """Each message, with the source of whatever in it is from no value."""
    step, tools = trace.name_of(call), tool_names(call)
    answered = max((place for place, message in enumerate(call.messages) if message.role == "assistant"), default=0)
    for place, message in enumerate(call.messages):
        user = EARLIER if trace.conversation and place < answered else PROGRAM
        speakers = {"tool": tools.get(message.tool_call_id, "tool"), "assistant": step, "user": user}
        yield message, speakers.get(message.role, PROGRAM)


def _continued(
    call: Call, now: _Contents, rivals: Sequence[tuple[Call, _Contents]], is_summarised: bool
) -> _Contents | None:
    """The prompt whose conversation this one goes on with. Calls that only share a template continue none."""
    for other, contents in reversed(rivals) if not call.partial else ():
        asked = (tool.id for reply in other.replies for tool in reply.tool_calls)
        if not now.replies.isdisjoint((other.id, other.reply, *asked)) or (is_summarised and contents.replies):
            return contents
    return None


def _is_asked(call: Call) -> bool:
    return bool(call.messages) and call.messages[-1].role == "user"


def _passages(
    message: Message, stretches: Sequence[Stretch], speaker: str, gaps: Mapping[str, Sequence[Range]]
) -> Iterator[Passage]:
    done, values = 0, {stretch.value.id: stretch.value for stretch in stretches}
    # The keys and numbers of a tool's JSON are in no stretch, and are the tool's all the same.
    sole = next(iter(values.values())) if len(values) == 1 and message.role in ("tool", "assistant") else None
    sole = sole if sole and source_of(sole) == speaker else None
    for stretch in stretches:
        if stretch.start > done:
            yield Passage(message.text[done : stretch.start], speaker, sole)
        (first, last), missing = stretch.taken, gaps[stretch.value.id]
        before = next((end for start, end in missing if start == 0 and end == first), 0)
        after = next((end - start for start, end in missing if start == last), 0)
        yield Passage(message.text[stretch.start : stretch.end], source_of(stretch.value), stretch.value, before, after)
        done = stretch.end
    if done < len(message.text):
        yield Passage(message.text[done:], speaker, sole)


def _gaps(value: Value, taken: Iterable[Range]) -> list[Range]:
    """The parts of the value that lie in none of the ranges, unless they are only spaces and punctuation."""
    gaps, reached = [], 0
    for start, end in (*sorted(taken), (len(value.text), len(value.text))):
        if any(map(str.isalnum, value.text[reached:start])):
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps
