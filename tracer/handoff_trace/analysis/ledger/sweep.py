"""One pass over a trace in order of time: what was produced, and the places at which each text then showed."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from handoff_trace.analysis.ledger.origins import Origins
from handoff_trace.analysis.ledger.values import (
    Arrival,
    Author,
    Output,
    Place,
    Text,
    input_read,
    prompt_texts,
    unseen,
)
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import holds, is_conversation, is_message
from handoff_trace.model.repeats import Walked
from handoff_trace.model.trace import Call, Crossing, Message, Node, Step, Tool, ToolCall, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# So many replies of a batch may be waiting for their parser.
_WAITING = 32
# Of a history that a turn takes over, this many messages are followed again.
_LATEST = 16


class Sweep:
    def __init__(self, trace: Trace, earlier: Sequence[Trace] = ()) -> None:
        # Its prompts were not recorded, but put together from a log of the messages.
        self.is_rebuilt = bool(trace.calls) and all(call.rebuilt for call in trace.calls)
        self.trace, self.origins = trace, Origins(_passed_on_unseen(trace) if self.is_rebuilt else None)
        self.places: list[Place] = []
        self.arrivals: dict[Words, list[Arrival]] = {}
        # For each tool that a model asked for, by its span's id, that call and what it asked.
        self.requests: dict[str, tuple[Call, ToolCall]] = {}
        # By a tool call's id, the messages that answer it, where each was first prompted; and the tool that it names.
        self.answers: dict[str | None, list[tuple[Place, Message]]] = {}
        self.tool_names: dict[str | None, str] = {}
        # By the span id of a parser or an agent, the reply that its output was made from.
        self.reply_before: dict[str, Call] = {}
        # Each image, sound and file, and the order of the last place that newly prompted with it.
        self.media_prompted: dict[str, int] = {}
        self._asked: list[tuple[Call, ToolCall]] = []
        self._last_call: dict[str, Call] = {}
        self._replied: deque[Call] = deque(maxlen=_WAITING)
        self._seen: dict[tuple[str, Hop], tuple[Walked, set[Words]]] = defaultdict(lambda: (Walked(), set()))
        self._walked = Walked()
        self.paused = [step for turn in (*earlier, trace) for step in turn.steps if step.status == "paused"]
        self.earlier = earlier
        self._carried_over = _history_in(earlier[-1].root.output) if earlier else {}
        for turn in (*earlier, trace):
            self._turn = turn
            for starting, node in _events(turn):
                if turn is trace or isinstance(node, Call | Tool):
                    (self._start if starting else self._end)(node)

    def _start(self, node: Node) -> None:
        if isinstance(node, Call):
            self._prompt(node)
        elif isinstance(node, Tool):
            self._match_request(node)
        elif isinstance(node, Step) and node.role not in ("container", "parser"):
            self._input(node)
        elif not isinstance(node, Crossing) and not (isinstance(node, Step) and node.input_is_prompt):
            self._add(Output(node.input, self._giver(node), node), self._walked)

    def _giver(self, node: Node) -> Author:
        first = node.start_ns == self.trace.nodes[0].start_ns or not isinstance(node, Step)
        return "user" if first else "given"

    def _input(self, step: Step) -> None:
        if is_unknown(given := input_read(step)):
            return
        place, (items, texts) = self._place(step, step)
        self._arrive(place, self._add(Output(given, self._giver(step), step), items), texts)

    def _prompt(self, call: Call) -> None:
        place, (messages, texts) = self._place(call, self._turn.owner_of(call))
        for message in unseen(call.messages, messages):
            tool = None
            if message.role == "tool":
                tool = self.tool_names.get(message.tool_call_id) if message.tool_call_id else None
                self.answers.setdefault(message.tool_call_id, []).append((place, message))
            for item in message.media:
                self.media_prompted[item] = place.order
            author: Author = "instructions" if message.role == "system" else "prompt"
            for text in prompt_texts([message]):
                known = self.origins.get(text)
                self._arrive(
                    place, [known] if known else self.origins.add(Output(text, author, call, tool=tool)), texts
                )

    def _place(self, node: Step | Call, consumer: Node) -> tuple[Place, tuple[Walked, set[Words]]]:
        hop: Hop = "prompted" if isinstance(node, Call) else "received"
        place = Place(node, consumer, hop, len(self.places), current=self._turn is self.trace)
        self.places.append(place)
        return place, self._seen[consumer.name, hop]

    def _arrive(self, place: Place, texts: Iterable[Text], seen: set[Words]) -> None:
        for text in texts:
            if text.words not in seen:
                seen.add(text.words)
                place.fresh.append(text)
                whole = Arrival(place, text)
                for words in (text.words, *text.inner):
                    self.arrivals.setdefault(words, []).append(whole)
                for run in text.runs:
                    self.arrivals.setdefault(run.source, []).append(
                        whole if run.is_whole else Arrival(place, text, run)
                    )

    def _match_request(self, tool: Tool) -> None:
        same = [pair for pair in self._asked if pair[1].id and pair[1].id == tool.call_id]
        named = same or [pair for pair in self._asked if pair[1].name == tool.name]
        if named:
            pair = next((pair for pair in named if pair[1].arguments == tool.input), named[0])
            self.requests[tool.id] = pair
            self._asked = [other for other in self._asked if other is not pair]

    def _end(self, node: Node) -> None:
        step = self._turn.step_of(node)
        if isinstance(node, Step) and (reply := self._reply_for(node)):
            self.reply_before[node.id] = reply
        if isinstance(node, Call):
            self._reply(node, self._turn.owner_of(node))
        elif isinstance(node, Tool):
            self._result(node, step)
        elif isinstance(node, Crossing):
            self._add(Output(node.input, "code", node, step, node.key), self._walked)
            self._add(Output(node.output, "boundary", node, step, node.key), None)
        elif isinstance(node, Step) and node.role == "parser":
            self._add(Output(node.output, "boundary", node, step), None)
        elif isinstance(node, Step):
            self._add(Output(node.output, "code", node, node), self._walked)

    def _reply_for(self, step: Step) -> Call | None:
        if step.role != "parser":
            return self._last_call.get(step.id)
        given = (call for call in reversed(self._replied) if _is_reply_of(call, step.input))
        around = self._turn.step_of(step)
        return next(given, None) or (self._last_call.get(around.id) if around else None)

    def _reply(self, call: Call, step: Node) -> None:
        self._last_call[step.id] = call
        self._replied.append(call)
        # Only a step's latest reply can still be waiting for its tools.
        self._asked = [pair for pair in self._asked if self._turn.owner_of(pair[0]) is not step]
        for message in call.replies:
            self.origins.add(Output(message.text, "model", call, step))
            for asked in message.tool_calls:
                self.origins.add(Output(asked.arguments, "model", call, step))
                self._asked.append((call, asked))
                self.tool_names[asked.id] = asked.name

    def _result(self, tool: Tool, step: Step | None) -> None:
        # A tool that runs other work may cut what that gave it.
        builds = not tool.is_retriever and bool(self._turn.work_in(tool))
        code = None if tool.id in self.requests else self._code_that_ran(tool)
        requested = tool.id in self.requests or code is not None
        output = Output(tool.output, "code" if builds else "tool", tool, step, None, tool.name, requested, code)
        if tool.output is not UNRECORDED:
            self.origins.add(output)

    def _code_that_ran(self, tool: Tool) -> str | None:
        calls = (self._last_call.get(node.id) for node in self._turn.ancestors(tool))
        last = next(filter(None, calls), None)
        return last.reply if last and re.search(rf"\b{re.escape(tool.name)}\(", last.reply) else None

    def _add(self, output: Output, skip: Walked | None) -> list[Text]:
        """Each key of a mapping is a value of its own."""
        payload: Payload = output.payload
        if is_unknown(payload):
            return []
        if not isinstance(payload, dict) or output.key is not None or is_message(payload):
            return self.origins.add(output, skip)
        # The longest first, so that a preview is known for a part of the text that is written beside it.
        items = sorted(payload.items(), key=lambda pair: -len(pair[1]) if isinstance(pair[1], str | list) else 0)
        for key, item in items:
            old = self._carried_over.get(key)
            if old and skip is not None and isinstance(item, list) and item[: len(old)] == old:
                skip.take(item[: len(old)])
        keyed = (Output(item, output.author, output.node, output.step, key) for key, item in items)
        return [text for part in keyed for text in self.origins.add(part, skip)]


def _passed_on_unseen(trace: Trace) -> set[str]:
    """In a rebuilt conversation each message arrives whole, and two that share words only quote the same file.

    That leaves the results that their messages do not repeat, and the last words of agents that ran as tools.
    """
    seen = Walked()
    shown = {(each.tool_call_id, each.text) for call in trace.calls for each in unseen(call.messages, seen)}
    tools = (node for node in trace.nodes if isinstance(node, Tool) and isinstance(node.output, str))
    inner = (step for step in trace.steps if isinstance(trace.work_around(step), Tool))
    reports = {call.id for step in inner for call in trace.calls_of(step)[-1:]}
    return reports | {tool.id for tool in tools if (tool.call_id, tool.output) not in shown}


def _history_in(state: Payload) -> dict[str, list[Payload]]:
    """By key, the history that a turn left in its state, but for its end. Earlier turns have followed it."""
    kept = state.items() if isinstance(state, dict) else ()
    return {key: value[:-_LATEST] for key, value in kept if is_conversation(value)}


def _is_reply_of(call: Call, given: Payload) -> bool:
    said = [asked.arguments for reply in call.replies for asked in reply.tool_calls] or [call.reply]
    return bool(said[0]) and holds(given, said[0])


def _events(trace: Trace) -> list[tuple[bool, Node]]:
    """Starts and ends. On a coarse clock ends come first, inner ones before outer, but never before their own start."""
    events = []
    for place, node in enumerate(trace.nodes):
        if type(node) is not Node or node.parent_id not in trace.by_id:
            start, end = node.start_ns, node.end_ns
            events.append((start, 1, place, 0))
            if end is not None:
                events.append((end, 0, -place, 1) if end > start else (start, 1, place, 1))
    return [(not ending, trace.nodes[abs(place)]) for _, _, place, ending in sorted(events)]
