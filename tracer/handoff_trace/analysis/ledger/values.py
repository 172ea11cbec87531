"""What a trace produced, the texts and lists inside that, and the places where a text can arrive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from handoff_trace.analysis.match.excerpts import Excerpt
from handoff_trace.analysis.match.index import Run
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.findings import Write
from handoff_trace.model.ledger import Hop
from handoff_trace.model.payloads import Path, is_conversation, is_message, parts
from handoff_trace.model.repeats import Walked
from handoff_trace.model.trace import Call, Crossing, Message, Node, Step
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

# The "user", a "model", a "tool" and a declared "boundary" choose their words, so nothing of theirs is a cut. What
# "code" returns, what a step is "given" and what stands in a "prompt" or in its "instructions" may be built from
# earlier values.
Author = Literal["user", "model", "tool", "boundary", "code", "given", "prompt", "instructions"]
BUILT: tuple[Author, ...] = ("code", "given", "prompt", "instructions")
# What a prompt shows without any span having produced it.
PROMPT_ONLY: tuple[Author, ...] = ("prompt", "instructions")

_MEDIA_TYPES = ("image", "audio", "video", "blob", "binary")
_MEDIA_FIELDS = frozenset({"image_url", "inline_data", "inlineData", "file_data", "input_audio"})
_DATA_FIELDS = frozenset({"data", "base64", "url", "source", "content", "uri"})
# A list of more numbers than this is a vector, not a list of results.
_VECTOR = 64
# A text or a list remembers this many of its namesakes.
FEW = 8


@dataclass(eq=False, slots=True)
class Output:
    """One input, reply, result or output, or one key of it."""

    payload: Payload
    author: Author
    # The span that holds it, and the step that it counts for. The run's own input has no step.
    node: Node
    step: Node | None = None
    key: str | None = None
    # The tool that returned it; whether a model asked for that; and the reply, if it did so in code of its own.
    tool: str | None = None
    requested: bool = False
    code: str | None = None

    @property
    def producer(self) -> str | None:
        declared = self.node.producers if isinstance(self.node, Crossing) and self.author == "code" else ()
        return declared[0] if len(declared) == 1 else self.tool or (self.step.name if self.step else None)

    @property
    def write(self) -> Write:
        maker = self.node if self.tool else self.step
        return Write(self.producer, self.payload, maker.id if maker else None)

    @property
    def time_ns(self) -> int:
        is_input = self.author in ("user", "given", *PROMPT_ONLY)
        return self.node.start_ns if is_input else self.node.end_ns or self.node.start_ns


@dataclass(eq=False, slots=True)
class Text:
    """One text of an output."""

    words: Words
    output: Output
    path: Path
    # Who wrote these words. The output may be that of a step which only passes them on.
    author: Author
    since: int
    # The earlier texts that show in it, and those that show in them.
    runs: list[Run] = field(default_factory=list)
    # For a text that spells a structure, the texts of that.
    inner: tuple[Words, ...] = ()
    cuts: "list[Taken]" = field(default_factory=list)
    # The outputs that held it after `output`, and before it.
    copies: list[Output] = field(default_factory=list)
    # The same words, as somebody else wrote them before and afterwards.
    earlier: "Text | None" = None
    later: "Text | None" = None

    @property
    def call(self) -> Call | None:
        """The first model call that holds it. For a model's text, that is the call which wrote it."""
        return next((each.node for each in (self.output, *self.copies) if isinstance(each.node, Call)), None)

    def twins(self) -> "Iterator[Text]":
        """This text, and the latest few of those with the same words before it."""
        text: Text | None = self
        for _ in range(FEW):
            if text:
                yield text
                text = text.earlier


@dataclass(eq=False, slots=True)
class Taken:
    """Only a part of `source` stands in `within`."""

    source: Text
    excerpt: Excerpt
    within: Text


@dataclass(eq=False, slots=True)
class Series:
    """One list of an output."""

    items: list[Payload]
    output: Output
    path: Path
    # The earlier list of which code kept these first or last items.
    parent: "Series | None" = None


@dataclass(eq=False, slots=True)
class Place:
    """A step's input, or a model call's prompt."""

    node: Step | Call
    # The step, or a call that is in none.
    consumer: Node
    hop: Hop
    # Its position among the trace's places, in order of time.
    order: int
    # False in the earlier turns of a conversation, whose findings have been told.
    current: bool
    # The texts that this consumer gets here for the first time at this hop.
    fresh: list[Text] = field(default_factory=list)

    @property
    def is_unsure(self) -> bool:
        """Whether the consumer may have got more than the trace shows, or read less."""
        node = self.node
        return node.partial if isinstance(node, Call) else node.reads is None and node.is_in_graph


@dataclass(eq=False, slots=True)
class Arrival:
    place: Place
    # The text there that holds it, and which stretch of it that holds; None for all of it.
    within: Text
    run: Run | None = None


def input_read(step: Step) -> Payload:
    """A step has what it read, not what lies unread in its state."""
    if step.input_is_prompt:
        return UNRECORDED
    if step.reads is None or not isinstance(step.input, dict) or is_unknown(step.input):
        return step.input
    return step.known_read if step.is_in_graph or step.input.keys() >= set(step.reads) else step.input


def contents(value: Payload, skip: Walked | None = None) -> Iterator[tuple[Path, str | list[Payload]]]:
    """Each text and each list, outermost first. Of a chat message only the content counts, and media has none.

    With `skip`, a conversation that comes again in every step is walked once.
    """
    pending: list[tuple[Path, Payload]] = [((), value)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, str):
            yield path, value
        elif isinstance(value, list) and not (len(value) > _VECTOR and isinstance(value[0], int | float)):
            conversation = is_conversation(value)
            if not conversation and not is_message(value):
                yield path, value
            pending += reversed(_new_items(path, value, skip if conversation else None))
        elif isinstance(value, dict) and not is_unknown(value) and not is_media(value):
            names = ["content"] if "content" in value and is_message(value) else reversed(value)
            pending += [((*path, name), value[name]) for name in names]


def _new_items(path: Path, items: list[Payload], skip: Walked | None) -> list[tuple[Path, Payload]]:
    return [((*path, place), items[place]) for place in (range(len(items)) if skip is None else skip.take(items))]


def texts_of(value: Payload, skip: Walked | None = None, *, numbers: bool = False) -> list[str]:
    """With `numbers`, the whole numbers that are items of a list count as texts."""
    if isinstance(value, str):
        return [value]
    found = []
    for _, part in contents(value, skip):
        if isinstance(part, str):
            found.append(part)
        elif numbers:
            found += [str(item) for item in part if type(item) is int]
    return found


def keys_in(value: Payload) -> set[str]:
    """At any depth, but for those of chat messages, which every program has."""
    return {key for _, part in parts(value) if isinstance(part, dict) and not is_message(part) for key in part}


def longest_text(value: Payload) -> str:
    return max(texts_of(value), key=len, default="")


def role_in(message: Payload) -> str:
    return role_of(str(message[0] if isinstance(message, list) else message.get("role") or message.get("type")))


def unseen(messages: Sequence[Message], seen: Walked) -> list[Message]:
    return [messages[place] for place in seen.take(messages)]


def prompt_texts(messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        if message.text:
            yield message.text
        for call in message.tool_calls:
            yield from texts_of(call.arguments)


def is_media(value: Payload) -> bool:
    """Whether it is a part of a message that holds an image, a sound or a file."""
    if not isinstance(value, dict):
        return False
    kind = value.get("type") or value.get("kind") or value.get("block_type")
    if not isinstance(kind, str):
        return "data" in value and not value.keys().isdisjoint(("media_type", "mime_type", "mimeType"))
    typed = any(word in kind for word in _MEDIA_TYPES) and not _DATA_FIELDS.isdisjoint(value)
    return typed or not _MEDIA_FIELDS.isdisjoint(value)


def media_in(value: Payload) -> list[Payload]:
    """The media among a result's or a message's own parts. One deeper down is data that describes an image."""
    if isinstance(value, dict) and not is_media(value):
        value = value.get("content")
    return [part for part in (value if isinstance(value, list) else [value]) if is_media(part)]


def carries_on(later: Node, earlier: Node) -> bool:
    """Whether both are calls that open with the same message, and the later has had a reply."""
    if not (isinstance(later, Call) and isinstance(earlier, Call)):
        return False
    return later.messages[:1] == earlier.messages[:1] and any(each.role == "assistant" for each in later.messages)
