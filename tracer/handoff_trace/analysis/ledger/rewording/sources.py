"""What a model was given to retell, told apart from what it was told to do with it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from handoff_trace.analysis.facts import split_facts, terms_of
from handoff_trace.analysis.facts.splitting import label_and_body
from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.match import Haystack, Words
from handoff_trace.model.payloads import as_text, parts
from handoff_trace.model.trace import Call, Message, Node, Step, Tool
from handoff_trace.spans.payload import Payload, is_unknown

# A prompt's data is looked for in the outputs of this many of the latest spans, and in the inputs around the call.
_RECENT = 32
# A sentence that a template or a cut has changed is known by this many words at either end.
_END_WORDS = 5
# A reply draws on a text if this share of its terms are there and in nothing else that the model was given,
# and they outnumber those that it has from the rest.
_DRAWN = 0.25
_INSTRUCTION = re.compile(
    r"""\W*(?:please\ |briefly\ |now\ )?(?:summari[sz]e|condense|shorten|compress|rewrite|restate|retell|paraphrase
    |write|draft|list|extract|describe|explain|answer|reply|respond|return|output|give|make|create|produce|provide
    |combine|read|given|here\ (?:is|are)|below|the\ following|you\ are|your\ (?:task|job)
    |keep|be|in\ \w+\ sentences?)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOSING_TAG, _MOST_SECTIONS = re.compile(r"</(\w+)>"), 20
_LEAD = re.compile(r".{0,600}?(?::\s|\n\s*\n)|[^\n]*?(?:[.!?]\s|\n|$)", re.DOTALL)
# A producer, and the facts of one message.
_Given = tuple[str | None, list[str]]


@dataclass(frozen=True, slots=True)
class GivenFacts:
    facts: list[str]
    # The step or tool that gave most of them; None for the trace's input, or where the trace does not show.
    producer: str | None
    # Those that the user wrote.
    users: frozenset[str]


class Sources:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._trace = flow, flow.trace
        self._haystacks: dict[tuple[str, bool], Haystack] = {}

    def of(self, call: Call, messages: Sequence[Message], reply: str) -> GivenFacts:
        """The facts in these messages of the call that are data."""
        turns, given = _earlier_turns(call), Counter[str | None]()
        data, users = list[str](), set[str]()
        for message, traced in zip(messages, self._traced_in(call, messages, reply), strict=True):
            is_a_turn = id(message) in turns
            producer, facts = (None, split_facts(message.text)) if is_a_turn else traced
            given[producer] += sum(map(len, facts))
            data += (_without_instruction(fact) for fact in facts if not fact.endswith(":"))
            users.update(fact for fact in facts if is_a_turn or self._is_requested(fact))
        chief = next((name for name, size in given.most_common(1) if size), None)
        # A function may be given a whole conversation, whose system message is the program's and not the user's.
        standing = {fact for each in call.messages if each.role == "system" for fact in split_facts(each.text)}
        return GivenFacts(list(dict.fromkeys(data)), chief, frozenset(users - standing))

    def _traced_in(self, call: Call, messages: Sequence[Message], reply: str) -> list[_Given]:
        givers, step = list(self._givers(call)), self._trace.step_of(call)
        tools = {tool.id: tool.name for message in call.messages for tool in message.tool_calls}
        traced = [
            (tools.get(message.tool_call_id), said) if message.role == "tool" else _traced(said, givers)
            for message in messages
            for said in [split_facts(message.text)]
        ]
        # All that an agent is given is recorded, so the rest of its prompt is its framework's.
        if step and step.role == "agent" and not step.input_is_prompt and not is_unknown(step.input):
            return traced
        return list(_with_untraced(call, messages, traced, reply))

    def _is_requested(self, fact: str) -> bool:
        return self._request.holds(Words(label_and_body(fact)[1]).words)

    @cached_property
    def _request(self) -> Haystack:
        """What the run was given. Where no span holds that, it is the user's part of the first prompt."""
        given = self._flow.telling(self._trace.root.input)
        first = (message.text for call in self._trace.calls[:1] for message in call.messages if message.role == "user")
        return self._flow.search(given or first)

    def _givers(self, call: Call) -> Iterator[tuple[str | None, Haystack]]:
        """Each value that the call may have been given, with its producer. Of equals, the first is blamed."""
        trace = self._trace
        around = [node for node in trace.ancestors(call) if not _only_sends(node, call)][::-1]
        inputs = [(None, self._haystack(node, _data_in(node), is_input=True)) for node in around]
        yield from inputs[:1]
        last = bisect_right(self._ended, call.start_ns, key=lambda node: node.end_ns or 0)
        for node in reversed(self._ended[max(last - _RECENT, 0) : last]):
            if isinstance(node, Call):
                said = [node.reply, *(tool.arguments for reply in node.replies for tool in reply.tool_calls)]
                yield trace.owner_of(node).name, self._haystack(node, said)
            elif not (isinstance(node, Step) and node.role == "container"):
                yield node.name, self._haystack(node, node.output)
        yield from inputs

    def _haystack(self, node: Node, value: Payload, *, is_input: bool = False) -> Haystack:
        if (node.id, is_input) not in self._haystacks:
            leaves = (as_text(part) for _, part in parts(value) if not isinstance(part, dict | list))
            self._haystacks[node.id, is_input] = self._flow.search(leaves)
        return self._haystacks[node.id, is_input]

    @cached_property
    def _ended(self) -> list[Node]:
        producers = (node for node in self._trace.nodes if isinstance(node, Step | Tool | Call) and node.end_ns)
        return sorted(producers, key=lambda node: node.end_ns or 0)


def _only_sends(node: Node, call: Call) -> bool:
    """A function was given the whole prompt, so its argument holds the instruction as well as the data."""
    arguments = node.input.values() if isinstance(node.input, dict) else ()
    return len(call.messages) == 1 and call.messages[0].text in arguments


def _data_in(node: Node) -> Payload:
    """An agent's input may open with its instruction. That of a retry holds what was wrong the last time."""
    if isinstance(node, Step) and (node.input_is_prompt or (node.attempt or 0) > 1):
        return None
    is_prompt = isinstance(node, Step) and node.role == "agent" and isinstance(node.input, str)
    return _without_template(node.input, set()) if is_prompt else node.input


def _traced(facts: list[str], givers: list[tuple[str | None, Haystack]]) -> _Given:
    """Who gave the most of the facts, and those that anyone gave."""
    marks = [_marks(fact) for fact in facts]
    held = [[any(map(giver.holds, each)) for each in marks] for _, giver in givers]
    most = max(range(len(givers)), key=lambda place: sum(held[place]), default=None)
    traced = [fact for fact, *found in zip(facts, *held, strict=True) if any(found)]
    return None if most is None else givers[most][0], traced


def _with_untraced(call: Call, messages: Sequence[Message], traced: list[_Given], reply: str) -> Iterator[_Given]:
    """Instructions are obeyed, not retold. So text that no value accounts for is data if the reply draws on it."""
    chosen, replied = set(map(id, messages)), set(terms_of(" ".join(split_facts(reply))))
    known = [fact for _, facts in traced for fact in facts]
    known += [message.text for message in call.messages if id(message) not in chosen]
    unexplained = replied.difference(terms_of(" ".join(known)))
    fewest = max(_DRAWN * len(replied), 3, len(replied - unexplained) + 1)
    for message, given in zip(messages, traced, strict=True):
        may_be_data = message.role != "system" and len(unexplained) >= fewest
        drawn = unexplained.intersection(terms_of(message.text)) if may_be_data else set()
        yield (None, split_facts(_without_template(message.text, drawn))) if len(drawn) >= fewest else given


def _marks(fact: str) -> list[str]:
    """The stretches of words by which the fact is known in a value."""
    body = label_and_body(fact)[1]
    words = Words(body).words.split(" ")
    if len(words) <= _END_WORDS or _INSTRUCTION.match(body):
        return [" ".join(words)]
    return [" ".join(words[:_END_WORDS]), " ".join(words[-_END_WORDS:])]


def _without_template(text: str, drawn: set[str]) -> str:
    """The section between tags that holds most of the terms; or else the text without an instruction at either end."""
    names = list(dict.fromkeys(_CLOSING_TAG.findall(text)))[:_MOST_SECTIONS]
    sections = (text.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0] for name in names)
    for section in sorted(sections, key=len):
        if 2 * len(drawn.intersection(terms_of(section))) > len(drawn):
            return section
    if _INSTRUCTION.match(text) and (lead := _LEAD.match(text)):
        text = text[lead.end() :]
    rest, _, last = text.rstrip().rpartition("\n\n")
    return rest if _INSTRUCTION.match(last) else text


def _earlier_turns(call: Call) -> set[int]:
    """The ids of the user's earlier messages, which are data to whoever is asked about a conversation later."""
    answered = max((n for n, message in enumerate(call.messages) if message.role == "assistant"), default=0)
    earlier = call.messages[:answered] if call.messages[-1].role == "user" else ()
    return {id(message) for message in earlier if message.role == "user"}


def _without_instruction(fact: str) -> str:
    label, body = label_and_body(fact)
    return body if _INSTRUCTION.match(label) else fact
