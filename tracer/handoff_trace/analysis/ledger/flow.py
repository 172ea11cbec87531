"""Questions about a finished sweep: whether a text reached a prompt, a reader or the answer, and what came next."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from handoff_trace.analysis.ledger.sweep import Sweep
from handoff_trace.analysis.ledger.values import Place, input_read, keys_in, prompt_texts, texts_of, unseen
from handoff_trace.analysis.match.cuts import TELLING
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.answer import TraceAnswer, answer_of
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import as_text, is_conversation, parsed
from handoff_trace.model.repeats import Walked
from handoff_trace.model.trace import Call, Message, Node, Step, Tool, ToolCall
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.state import GraphState, read_state

# A text as long as this is no verdict or receipt.
REPORT = 120
_LIBRARY = ("site-packages", "dist-packages")


class Flow(Sweep):
    _latest: tuple[Place, Haystack] | None = None

    def words(self, text: str) -> Words:
        return self.origins.lexicon[text]

    def search(self, texts: Iterable[str]) -> Haystack:
        return Haystack(map(self.words, texts))

    def shows(self, value: Payload, text: str) -> bool:
        """Whether any of the text is in the value."""
        return self.search(texts_of(value)).shows(self.words(text))

    def telling(self, value: Payload) -> list[str]:
        return [text for text in texts_of(value) if len(text) >= TELLING and " " in self.words(text).words]

    def haystack(self, place: Place) -> Haystack:
        """Only the latest is kept, as the prompts of a long conversation add up to its square."""
        if self._latest is None or self._latest[0] is not place:
            self._latest = place, self._all([place])
        return self._latest[1]

    def had_by(self, place: Place, source: str | None = None) -> Haystack:
        """All that the place's consumer ever prompted with and, unless the place is a prompt, all that it read.

        With `source`, only in the calls that this line led to.
        """
        key = place.consumer.name, place.hop, source
        if key not in self._had:
            named = (each for each in self.places if each.consumer.name == key[0])
            own = (each for each in named if source in (None, each.node.source))
            self._had[key] = self._all(each for each in own if place.hop in ("received", each.hop))
        return self._had[key]

    def was_prompted(self, text: str) -> bool:
        """Whether any prompt has the text, a cut of it, or more of it in a row than a few words."""
        words = self.words(text)
        for each in (each for each in self.arrivals.get(words, ()) if each.place.hop == "prompted"):
            is_cut = any(cut.source.words is words for cut in each.within.cuts)
            if each.run is None or is_cut or each.run.end - each.run.start >= min(TELLING, len(words.words) // 2):
                return True
        return self.prompted.shows(words)

    def was_read(self, text: str, producer: Node | None, *, by_editors: bool = True) -> bool:
        """Whether code read it: a later step that calls no model, or a tool. An editor only rewrites a conversation."""
        words, end = self.words(text), producer.end_ns or producer.start_ns if producer else 0
        for arrival in self.arrivals.get(words, ()):
            step = arrival.place.node
            is_code = isinstance(step, Step) and step.start_ns >= end and self.first_prompt_in(step) is None
            if is_code and (by_editors or not _edits_a_conversation(step)):
                return True
        return self.used_by_code.shows(words)

    def is_in_answer(self, text: str) -> bool:
        """Whether it is in what the run returned, which may be a whole state."""
        return self._returned.shows(self.words(text))

    def is_the_answer(self, text: str) -> bool:
        """Whether it is in the part of that which answers the user."""
        return self.is_in_answer(text) and (self.answer is None or self.shows(self.answer.value, text))

    def next_prompt(self, node: Node) -> Place | None:
        """The first call that started once the node had ended."""
        position = bisect_left(self.prompts, node.end_ns or float("inf"), key=lambda place: place.node.start_ns)
        return next((place for place in self.prompts[position : position + 2] if place.node is not node), None)

    def calls_between(self, since: int, until: int, most: int) -> tuple[Call, ...]:
        """The latest of the calls that started between two times."""
        first, last = (
            bisect_left(self.trace.calls, time, key=lambda call: call.start_ns) for time in (since + 1, until)
        )
        return self.trace.calls[max(first, last - most) : last]

    def first_prompt_in(self, node: Node) -> Place | None:
        return self._first_inside.get(node.id)

    def answer_to(self, asked: ToolCall, after: Node) -> tuple[Place | None, Message | None]:
        """The prompt that answers a tool call, and that message; or else the next prompt, and None."""
        answers = self.answers.get(asked.id, []) + self.answers.get(None, [])
        found = next((pair for pair in answers if pair[0].node.start_ns >= (after.end_ns or 0)), None)
        if found is None:
            return self.next_prompt(after), None
        if found[1].tool_call_id == asked.id is not None:
            return found
        # Without ids, any of the prompt's new results may be the answer.
        return found[0], Message("tool", "\n".join(message.text for place, message in answers if place is found[0]))

    def is_transfer(self, tool: str, payloads: list[Payload], at: Node) -> bool:
        """Whether a tool call only names the step that runs next."""
        said = " ".join([tool, *(text for value in payloads if len(text := as_text(value)) < 400)])
        named, own = f" {self.words(said.casefold()).words} ", self.words(tool.casefold()).words
        around = {node.name for node in self.trace.ancestors(at)}
        later = (name for name, end in self._last_ends.items() if end > at.start_ns and name not in around)
        names = (self.words(name.casefold()).words for name in later)
        return any(len(name) > 2 and f" {name} " in named and name != own for name in names)

    def source_in(self, step: Node | None, place: Place | None = None) -> str | None:
        """The step's own line; if that is unknown or in a library, the user's line that is nearest to it."""
        inside = step or (place.consumer if place else None)
        nodes = [inside, place.node if place else None, *(self.trace.ancestors(inside) if inside else ())]
        nodes += [first.node] if inside and (first := self.first_prompt_in(inside)) else []
        sources = [node.source for node in nodes if node and node.source]
        return next((s for s in sources if not any(name in s for name in _LIBRARY)), next(iter(sources), None))

    @cached_property
    def answer(self) -> TraceAnswer | None:
        return answer_of(self.trace)

    @cached_property
    def prompts(self) -> list[Place]:
        """Those of this turn that the trace holds."""
        calls = ((place, place.node) for place in self.places if place.current and isinstance(place.node, Call))
        return [place for place, call in calls if any(message.text or message.media for message in call.messages)]

    @cached_property
    def prompted(self) -> Haystack:
        return self._all(place for place in self.places if place.hop == "prompted")

    @cached_property
    def keys(self) -> set[str]:
        """Every key that a payload of the trace held, or that a graph declared."""
        nodes = self.trace.nodes
        held = [[n.input, n.output, *(each.whole for each in n.observations)] for n in nodes if not isinstance(n, Call)]
        held += [[parsed(call.reply), *(each.whole for each in call.observations)] for call in self.trace.calls]
        written = {access.key for node in nodes for access in node.accesses if access.action == "write"}
        return self.channels | written | keys_in(held)

    @cached_property
    def failed_calls(self) -> set[str | None]:
        """The ids of the tool calls that failed."""
        return {node.call_id for node in self.trace.nodes if isinstance(node, Tool) and node.status == "failed"}

    @cached_property
    def channels(self) -> set[str]:
        """The keys that the trace's graphs declare."""
        states = (read_state(step.state) for step in self.trace.steps if step.state and step.role == "container")
        return {each.name for state in states if isinstance(state, GraphState) for each in state.channels}

    @cached_property
    def _had(self) -> dict[tuple[str, Hop, str | None], Haystack]:
        return {}

    @cached_property
    def _last_ends(self) -> dict[str, float]:
        steps = sorted(self.trace.steps, key=lambda step: step.end_ns or float("inf"))
        return {step.name: step.end_ns or float("inf") for step in steps}

    @cached_property
    def _first_inside(self) -> dict[str, Place]:
        return {node.id: place for place in reversed(self.prompts) for node in self.trace.ancestors(place.node)}

    @cached_property
    def used_by_code(self) -> Haystack:
        nodes = self.trace.nodes
        used = [node.input for node in nodes if isinstance(node, Tool)]
        return self.search(texts_of([*used, *(a.value for node in nodes for a in node.accesses if a.action == "read")]))

    @cached_property
    def _returned(self) -> Haystack:
        """What the user got. Of a conversation, that is its last message, or the results that it ends on."""
        last = max(self.trace.roots, key=lambda root: root.end_ns or 0).output
        values = last.values() if isinstance(last, dict) else [last]
        ends = [_ending(value) if is_conversation(value) else value for value in values]
        return self.search(texts_of([*ends, self.answer and self.answer.value]))

    def _all(self, places: Iterable[Place]) -> Haystack:
        seen = Walked()
        texts: list[str] = []
        for place in places:
            if isinstance(place.node, Call):
                texts += prompt_texts(unseen(place.node.messages, seen))
            else:
                texts += texts_of(input_read(place.node), seen, numbers=True)
        return self.search(texts)


def final(output: Payload) -> Payload:
    """Of an output that is, or holds, a conversation, its last message."""
    values = output.values() if isinstance(output, dict) else [output]
    return next((value[-1] for value in values if is_conversation(value)), output)


def _edits_a_conversation(step: Node) -> bool:
    given, made = step.input, step.output
    if not (isinstance(given, dict) and isinstance(made, dict) and made):
        return False
    return all(is_conversation(given.get(key)) for key in made)


def _ending(messages: list[Payload]) -> list[Payload]:
    def is_result(message: Payload) -> bool:
        return isinstance(message, dict) and "tool_call_id" in message

    return list(takewhile(is_result, reversed(messages))) or messages[-1:]
