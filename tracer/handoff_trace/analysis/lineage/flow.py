"""Questions about a finished flow: whether a text reached a prompt, a reader or the answer, and what came next."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from handoff_trace.analysis.lineage.contents import prompt_texts, texts_of
from handoff_trace.analysis.lineage.places import Place, input_read
from handoff_trace.analysis.lineage.sweep import Sweep
from handoff_trace.analysis.lineage.values import Value
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.answer import answer_of
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import as_text, is_conversation
from handoff_trace.model.trace import Call, Message, Node, Step, Tool, ToolCall
from handoff_trace.spans.payload import Payload

# A shorter text is an acknowledgement, a label or a name, and its absence says nothing.
_TELLING = 20
# A text as long as this is no label, verdict or receipt.
REPORT = 120


class Flow(Sweep):
    _latest: tuple[Place, Haystack] | None = None

    def words(self, text: str) -> Words:
        return self.pieces.lexicon[text]

    def search(self, texts: Iterable[str]) -> Haystack:
        return Haystack(map(self.words, texts))

    def telling(self, value: Payload) -> list[str]:
        return [text for text in texts_of(value) if len(text) >= _TELLING and " " in self.words(text).words]

    def haystack(self, place: Place) -> Haystack:
        """Only the latest is kept, as the prompts of a long conversation add up to its square."""
        if self._latest is None or self._latest[0] is not place:
            self._latest = place, self._all([place])
        return self._latest[1]

    def had_by(self, consumer: str, hop: Hop) -> Haystack:
        """All that steps of this name ever prompted with and, unless the hop is the prompt, all that they read."""
        if (consumer, hop) not in self._had:
            places = (place for place in self.places if place.consumer.name == consumer)
            self._had[consumer, hop] = self._all(place for place in places if hop in ("received", place.hop))
        return self._had[consumer, hop]

    def was_prompted(self, text: str) -> bool:
        """Whether any of the text is in any prompt."""
        words = self.words(text)
        return any(a.place.hop == "prompted" for a in self.arrivals.get(words, ())) or self.prompted.shows(words)

    def was_read(self, text: str, producer: Node, *, by_editors: bool = True) -> bool:
        """Whether code read it: a later step that calls no model, or a tool. An editor only rewrites a conversation."""
        words, end = self.words(text), producer.end_ns or producer.start_ns
        for arrival in self.arrivals.get(words, ()):
            step = arrival.place.node
            is_code = isinstance(step, Step) and step.start_ns >= end and self.first_prompt_in(step) is None
            if is_code and (by_editors or not _edits_a_conversation(step)):
                return True
        return self._used_by_code.shows(words)

    def is_in_answer(self, text: str) -> bool:
        return self._answer.shows(self.words(text))

    def is_only_in_final_state(self, text: str) -> bool:
        """Whether it lies in what a graph returned, beside the reply that is its answer."""
        found = answer_of(self.trace)
        return found is not None and not self.search(texts_of(found.value)).shows(self.words(text))

    def was_chosen(self, source: Value, made_in: Value) -> bool:
        """Whether a part of `source` in `made_in` is what a tool looked up, or a person's edit while it was paused."""
        if isinstance(made_in.node, Tool):
            return source.node.start_ns < made_in.node.start_ns
        since, until = source.node.start_ns, made_in.node.start_ns
        paused = {step.name for step in self.paused if since < (step.end_ns or 0) <= until}
        if made_in.author == "given":
            return bool(paused) or source.node.id not in self.trace.by_id
        return made_in.author == "code" and made_in.node.name in paused

    def next_prompt(self, node: Node) -> Place | None:
        """The first call that started once the node had ended."""
        position = bisect_left(self._calls, node.end_ns or float("inf"), key=lambda place: place.node.start_ns)
        return next((place for place in self._calls[position : position + 2] if place.node is not node), None)

    def first_prompt_in(self, node: Node) -> Place | None:
        return self._first_inside.get(node.id)

    def answer_to(self, asked: ToolCall, after: Node) -> tuple[Place | None, Message | None]:
        """The prompt that answers a tool call, and that message; or else the next prompt, and None."""
        answers = self.answers.get(asked.id, []) + self.answers.get(None, [])
        found = next((pair for pair in answers if pair[0].node.start_ns >= (after.end_ns or 0)), None)
        if found and (found[1].tool_call_id == asked.id is not None or self._is_only_answer(*found)):
            return found
        place = found[0] if found else self.next_prompt(after)
        # Without ids, any of the prompt's new results may be the answer.
        return (place, Message("tool", "\n".join(m.text for p, m in answers if p is place))) if found else (place, None)

    def is_transfer(self, tool: str, payloads: list[Payload], at: Node) -> bool:
        """Whether a tool call only names the step that runs next."""
        said = " ".join([tool, *(text for value in payloads if len(text := as_text(value)) < 400)])
        named = self.words(said.casefold()).words
        later = (step for step in self.trace.steps if (step.end_ns or at.start_ns + 1) > at.start_ns)
        around = {node.name for node in self.trace.ancestors(at)}
        names = {self.words(step.name.casefold()).words for step in later if step.name not in around}
        return any(
            len(name) > 2 and f" {name} " in f" {named} " and name != self.words(tool.casefold()).words
            for name in names
        )

    def ends_on_a_call(self) -> bool:
        """Whether what the user got is a model's turn with nothing in it."""
        last = self.final(self.trace.root.output)
        return isinstance(last, dict) and "tool_calls" in last and not any(texts_of(last.get("content")))

    def final(self, output: Payload) -> Payload:
        """Of an output that is, or holds, a conversation, its last message."""
        values = output.values() if isinstance(output, dict) else [output]
        return next((value[-1] for value in values if is_conversation(value)), output)

    @cached_property
    def tools_run(self) -> set[tuple[str, str]]:
        """The name of each step whose model had a recorded tool run, and of that tool."""
        return {((self.trace.step_of(call) or call).name, asked.name) for call, asked in self.requests.values()}

    @cached_property
    def tools_answered(self) -> set[str]:
        return {name for call_id, name in self.tool_names.items() if call_id in self.answers}

    def _is_only_answer(self, place: Place, message: Message) -> bool:
        return sum(other is place for other, _ in self.answers.get(message.tool_call_id, ())) == 1

    @cached_property
    def _had(self) -> dict[tuple[str, Hop], Haystack]:
        return {}

    @cached_property
    def _calls(self) -> list[Place]:
        return [
            p for p in self.places if p.current and isinstance(p.node, Call) and any(map(_has_content, p.node.messages))
        ]

    @cached_property
    def _first_inside(self) -> dict[str, Place]:
        return {node.id: place for place in reversed(self._calls) for node in self.trace.ancestors(place.node)}

    @cached_property
    def prompted(self) -> Haystack:
        return self._all(place for place in self.places if place.hop == "prompted")

    @cached_property
    def _used_by_code(self) -> Haystack:
        nodes = self.trace.nodes
        used = [node.input for node in nodes if isinstance(node, Tool)]
        return self.search(texts_of([*used, *(a.value for node in nodes for a in node.accesses if a.action == "read")]))

    @cached_property
    def _answer(self) -> Haystack:
        """What the user got. Of a conversation, that is its last message, or the results that it ends on."""
        last = max(self.trace.roots, key=lambda root: root.end_ns or 0).output
        values = last.values() if isinstance(last, dict) else [last]
        found = answer_of(self.trace)
        answer = [*(_ending(value) if is_conversation(value) else value for value in values), found and found.value]
        return self.search(texts_of(answer))

    def _all(self, places: Iterable[Place]) -> Haystack:
        seen: set[int] = set()
        texts: list[str] = []
        for place in places:
            if isinstance(place.node, Call):
                texts += prompt_texts(place.node.messages, seen)
            else:
                texts += texts_of(input_read(place.node), seen, numbers=True)
        return self.search(texts)


def _edits_a_conversation(step: Node) -> bool:
    given, made = step.input, step.output
    if not (isinstance(given, dict) and isinstance(made, dict) and made):
        return False
    return all(is_conversation(given.get(key)) for key in made)


def _ending(messages: list[Payload]) -> list[Payload]:
    def is_result(message: Payload) -> bool:
        return isinstance(message, dict) and "tool_call_id" in message

    return list(takewhile(is_result, reversed(messages))) or messages[-1:]


def _has_content(message: Message) -> bool:
    return bool(message.text or message.media)
