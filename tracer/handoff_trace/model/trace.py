"""A trace as analysis sees it. Every dialect is read into these records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from handoff_trace.spans.keys import KIND, Operation, StepRole
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.score import Score
from handoff_trace.spans.span import Span

# "open": started and not ended, so still running or killed.
Status = Literal["ok", "failed", "interrupted", "paused", "open"]


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A finding that the user knows of. A field of None matches anything."""

    kind: str | None = None
    key: str | None = None
    producer: str | None = None
    consumer: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str | None
    name: str
    arguments: Payload


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    # For a tool's result, the call that it answers.
    tool_call_id: str | None = None
    reasoning: str = ""
    # Its images, sounds and files, each as its URL or its base64 data. They are no part of `text`.
    media: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StateAccess:
    """One read or write of shared state that is not a graph's, such as a session's."""

    action: Literal["read", "write"]
    key: str
    # UNRECORDED for a read of a key that was not there.
    value: Payload
    time_ns: int
    source: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """What one watched operation of the program's own code did. It is on the span that its outcome reached."""

    operation: Operation
    time_ns: int
    # "file:line", the function around it, the text of that line, and the operation as it is written there.
    source: str
    function: str = ""
    code: str = ""
    expression: str = ""
    # The functions that were running, the innermost first. A method has its class's name too.
    callers: tuple[str, ...] = ()
    # Before and after it. For "missing_key", the mapping and the default; for "placeholder", `kept` is the literal.
    # For "unused_argument", `whole` is the argument. A limit that was not reached has neither.
    whole: Payload = UNRECORDED
    kept: Payload = UNRECORDED
    # The most that a limit keeps, and the length of the whole, both counted in `unit`: "characters", "items", "bytes".
    limit: int | None = None
    length: int | None = None
    unit: str = "characters"
    # The key that was asked for, the name of the placeholder or argument, or the marker of a split.
    key: str | None = None
    # The program had sorted or scored the list that it cut; a loop ran over the part that it kept.
    ranked: bool = False
    looped: bool = False
    # The line ends in `# handoff: ok`, and this is its reason, which may be empty.
    accepted: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """One span. A plain Node is a task's root, or a span that is none of the kinds below."""

    span: Span
    name: str
    status: Status = "ok"
    error: str | None = None
    input: Payload = UNRECORDED
    output: Payload = UNRECORDED
    scores: tuple[Score, ...] = ()
    accepts: tuple[Acceptance, ...] = ()
    # "file:line"
    source: str | None = None
    # Other names by which an accept rule may know it.
    aliases: tuple[str, ...] = ()
    accesses: tuple[StateAccess, ...] = ()
    observations: tuple[Observation, ...] = ()
    # What the recorder knows that it did not see here, each as a phrase for "Not seen".
    unseen: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.span.span_id

    @property
    def is_ours(self) -> bool:
        """As against a span that other instrumentation made."""
        return KIND in self.span.attributes

    @property
    def parent_id(self) -> str | None:
        return self.span.parent_id

    @property
    def start_ns(self) -> int:
        return self.span.start_ns

    @property
    def end_ns(self) -> int | None:
        return self.span.end_ns

    @property
    def duration_ms(self) -> float | None:
        return None if self.span.end_ns is None else (self.span.end_ns - self.span.start_ns) / 1e6


@dataclass(frozen=True, slots=True, kw_only=True)
class Step(Node):
    role: StepRole | None = None
    attempt: int | None = None
    # What an agent was set up to tell its model.
    instructions: str = ""
    # The keys of its input that it asked for, present or not; None when unknown.
    reads: tuple[str, ...] | None = None
    # What a graph framework recorded of its shared state here; None where handoffs must be inferred.
    state: Mapping[str, Payload] | None = None
    # For a graph's node in other people's spans: its round. Nodes of one round run in parallel on the same state.
    superstep: int | None = None
    # For an agent that took over a conversation: the agent that it took it from.
    handed_from: str | None = None
    # The span records no input, so `input` is taken from its first prompt and shows nothing new.
    input_is_prompt: bool = False
    # The input was recorded when the step ended, so it shows what the step changed in place.
    input_is_late: bool = False

    @property
    def is_in_graph(self) -> bool:
        return self.state is not None or self.superstep is not None

    @property
    def known_read(self) -> Payload:
        """What it is known to have of its input. Of a state that is shared, that is only what it was seen to read."""
        if self.reads is not None and isinstance(self.input, dict):
            return {key: self.input[key] for key in self.reads if key in self.input}
        return None if self.is_in_graph or self.input_is_prompt else self.input


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(Node):
    # The id of the model's call that it answers.
    call_id: str | None = None
    is_retriever: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Call(Node):
    """An LLM call."""

    model: str | None = None
    provider: str | None = None
    messages: tuple[Message, ...] = ()
    replies: tuple[Message, ...] = ()
    request: Payload = UNRECORDED
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The part of `input_tokens` that the server read from its cache.
    cached_tokens: int | None = None
    # Where there are several choices, that of one which was cut short, if any was.
    finish_reason: str | None = None
    response_id: str | None = None
    # The reply whose conversation the server puts in front of `messages`.
    previous_response_id: str | None = None
    # Without the time to load the model; for a served call, the recorded time.
    latency_ms: float | None = None
    load_ms: float | None = None
    # "replay", "reuse" or "stand-in" when no model was called.
    served: str | None = None
    overflow: bool = False
    context_window: int | None = None
    # The request lets the server leave out what does not fit, and the reply does not say whether it did.
    server_may_cut: bool = False
    # The model saw more than `messages` shows: the sender cut or hid some, or the server keeps the history.
    partial: bool = False
    # No request was recorded: `messages` is put together from a transcript.
    rebuilt: bool = False
    # A transcript only implies it, or copies it from another, so totals leave it out.
    uncounted: bool = False
    # For some messages: the length of its text, then the start and the end of each stretch of the program's wording.
    wording: tuple[tuple[int, ...], ...] = ()

    def wording_in(self, text: str) -> list[tuple[int, int]]:
        """Where one of its messages is known to have the program's own wording."""
        row = next((row for row in self.wording if row[:1] == (len(text),)), ())
        return list(zip(row[1::2], row[2::2], strict=False))

    @property
    def system_text(self) -> str:
        """That of the system message with which its prompt opens, if it does."""
        return next((message.text for message in self.messages[:1] if message.role == "system"), "")

    @property
    def reply(self) -> str:
        return "\n".join(message.text for message in self.replies if message.text)


@dataclass(frozen=True, slots=True, kw_only=True)
class Crossing(Node):
    """A handoff span. Its input is what was produced (a list, with several producers); its output is what was seen."""

    producers: tuple[str, ...] = ()
    consumer: str | None = None
    key: str | None = None
    boundary: str | None = None
    intended: bool = False
    reference: Payload = UNRECORDED


@dataclass(frozen=True, kw_only=True)
class Trace:
    run_id: str
    id: str
    # Every span, in order of start.
    nodes: tuple[Node, ...]
    task: str | None = None
    repeat: int = 0
    # The thread or session id that it shares with the other turns of its conversation.
    conversation: str | None = None
    expected: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # When the sender recorded no payloads, or cut them short: the setting that gives them whole.
    payload_hint: str | None = None

    @cached_property
    def by_id(self) -> Mapping[str, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def roots(self) -> tuple[Node, ...]:
        """Nodes without a parent in the trace: the root, and any orphans."""
        return tuple(node for node in self.nodes if node.parent_id not in self.by_id) or self.nodes[:1]

    @cached_property
    def root(self) -> Node:
        return next((node for node in self.roots if node.parent_id is None), self.roots[0])

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Step))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Call))

    @cached_property
    def system_texts(self) -> frozenset[str]:
        return frozenset(filter(None, (call.system_text for call in self.calls)))

    def children(self, node: Node) -> list[Node]:
        return self._children.get(node.id, [])

    def ancestors(self, node: Node) -> Iterator[Node]:
        """Nearest first. Imported spans may name each other as parents, so the walk is bounded."""
        for _ in self.nodes:
            if (parent := self.by_id.get(node.parent_id or "")) is None:
                return
            yield (node := parent)

    def step_of(self, node: Node) -> Step | None:
        """The innermost step around the node."""
        return self._steps_around.get(node.id)

    def name_of(self, node: Node) -> str:
        """The name under which a node produces and consumes."""
        return (self.owner_of(node) if isinstance(node, Call) else node).name

    def owner_of(self, call: Call) -> Node:
        """Whose call it is: its step's, or else its tool's. With neither it stands for itself."""
        return self.step_of(call) or self.work_around(call) or call

    def work_around(self, node: Node) -> Step | Tool | None:
        """The innermost step or tool around the node."""
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Step | Tool)), None)

    def work_in(self, node: Node) -> list[Node]:
        """The steps, tools, calls and handoffs directly inside the node, through any other spans."""
        found, pending, seen = [], self.children(node)[::-1], {node.id}
        while pending:
            if type(child := pending.pop()) is not Node:
                found.append(child)
            elif child.id not in seen:
                seen.add(child.id)
                pending += reversed(self.children(child))
        return found

    def calls_of(self, step: Step) -> list[Call]:
        """The LLM calls whose innermost step this is."""
        return self._calls_by_step.get(step.id, [])

    @cached_property
    def _children(self) -> dict[str, list[Node]]:
        children: dict[str, list[Node]] = {}
        for node in self.nodes:
            children.setdefault(node.parent_id or "", []).append(node)
        return children

    @cached_property
    def _steps_around(self) -> dict[str, Step | None]:
        around: dict[str, Step | None] = {}
        pending: list[tuple[Node, Step | None]] = [(root, None) for root in self.roots]
        while pending:
            node, step = pending.pop()
            if node.id not in around:
                around[node.id] = step
                pending += [(child, node if isinstance(node, Step) else step) for child in self.children(node)]
        return around

    @cached_property
    def _calls_by_step(self) -> dict[str, list[Call]]:
        calls: dict[str, list[Call]] = {}
        for call in self.calls:
            if step := self.step_of(call):
                calls.setdefault(step.id, []).append(call)
        return calls
