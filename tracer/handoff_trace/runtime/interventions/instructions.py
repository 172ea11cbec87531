"""An intervention as data: what a process is to change, and what it need not ask a model or a tool again."""

import hashlib
import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePath
from typing import Any

from handoff_trace.model.findings import Remnant
from handoff_trace.providers.api import Recorded
from handoff_trace.runtime.interventions.noise import Leaves
from handoff_trace.runtime.interventions.replay import Replay
from handoff_trace.spans.payload import UNRECORDED, Payload


@dataclass(frozen=True, slots=True, kw_only=True)
class PromptEdit:
    """Text to put back into the prompts of one step."""

    step: str
    # The step or tool that made the text. If another change has altered what it makes, its new text is used.
    producer: str | None = None
    cuts: tuple[Remnant, ...] = ()
    # Text that left no remnant. It goes after `after` where the prompt has that, and else at the end under its label.
    addition: str = ""
    after: str = ""
    label: str = ""
    # The addition is all of one text that the producer made.
    is_whole: bool = False
    # How many of the step's calls come before the first that lacked the addition.
    calls_before: int = 0
    # How much of a new text must be in the prompt for it to count as cut.
    least_kept: int = 0


@dataclass(frozen=True, slots=True)
class SettingEdit:
    """A limit to raise in the requests of one step, such as ("options", "num_ctx")."""

    step: str
    path: tuple[str, ...]
    value: int


@dataclass(frozen=True, slots=True, kw_only=True)
class StateEdit:
    """A write to give to a graph's node, and to the nodes inside it."""

    node: str
    key: str
    producer: str | None
    # It tells the write from the producer's others. With none, the write is given only where the key is missing.
    recorded: Payload = UNRECORDED
    # The write is seen as it is made. Otherwise the recorded one is given.
    is_live: bool = True
    # Another write took its place, and the node is to have both.
    joins: bool = False


@dataclass(frozen=True, slots=True)
class Swap:
    """A value to replace in a decorated step's arguments, or in a node's state."""

    step: str
    old: Any
    new: Any


@dataclass(frozen=True, slots=True)
class Site:
    """A `handoff` call, by the names that it gave. One that left a step unnamed is told apart by its line."""

    producer: str | None
    consumer: str | None
    key: str | None
    line: str | None

    @classmethod
    def of(cls, producer: str | None, consumer: str | None, key: str | None, source: str | None) -> "Site":
        return cls(producer, consumer, key, None if producer and consumer else PurePath(source or "").name)


@dataclass(frozen=True, slots=True)
class Skipped:
    step: str
    # What its caller gets. If the step gives an answer, it gets the last answer before it instead.
    result: Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Edits:
    prompts: tuple[PromptEdit, ...] = ()
    settings: tuple[SettingEdit, ...] = ()
    states: tuple[StateEdit, ...] = ()
    swaps: tuple[Swap, ...] = ()
    # Handoffs whose consumer gets all that was produced, and those whose consumer gets nothing.
    opened: tuple[Site, ...] = ()
    blanked: tuple[Site, ...] = ()
    skips: tuple[Skipped, ...] = ()

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) for each in fields(self))

    def __add__(self, other: "Edits") -> "Edits":
        return Edits(**{each.name: getattr(self, each.name) + getattr(other, each.name) for each in fields(self)})


@dataclass(frozen=True, slots=True)
class ToolResult:
    output: Payload
    # For `holding.rebuilt`.
    types: Any = None
    # If the tool raised: the name of the exception's class, and its message.
    error: tuple[str, str] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownTrace:
    """A trace of the recorded run, which the process is expected to make again."""

    id: str
    task: str | None = None
    # The digests of its task's id, its input and its requests. The first of these to recur identifies it.
    signs: tuple[str, ...] = ()
    # The user's own text. A remnant often quotes it, and that copy must be left alone.
    source: str = ""
    # Each recorded call's step, request and reply, in order.
    calls: tuple[tuple[str, Leaves, Recorded | None], ...] = ()
    # The answers that each request or tool call has had, in order, in the recorded run and in experiments since.
    replies: Mapping[Leaves, Sequence[Recorded]] = field(default_factory=dict)
    results: Mapping[Leaves, Sequence[ToolResult]] = field(default_factory=dict)
    edits: Edits = Edits()
    # It is compared with nothing, so it is worth no new call.
    is_left_out: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Allowance:
    """What an experiment may do in the world."""

    # Tools, hosts, and servers as "host:port".
    names: frozenset[str] = frozenset()
    every_tool: bool = False

    def has_tool(self, name: str) -> bool:
        return self.every_tool or name in self.names

    def has_server(self, server: str) -> bool:
        return any(name.lower() in (server, server.rpartition(":")[0]) for name in self.names)


@dataclass(frozen=True, slots=True, kw_only=True)
class Instructions:
    # Each task's input, by its id.
    inputs: Mapping[str, str] = field(default_factory=dict)
    # It stands in for the model. With one, no request is sent.
    replay: Replay | None = None
    # The folder in which an experiment's processes report what they did. The rest is for experiments alone.
    log: Path | None = None
    traces: tuple[KnownTrace, ...] = ()
    # The watched cuts to undo at their own lines, each as its "file:line" and its expression.
    lifts: frozenset[tuple[str, str]] = frozenset()
    # The recorded words that differed when nothing was changed. None in the run that finds them.
    varying: frozenset[str] | None = None
    allowed: Allowance = Allowance()
    # The tools that a reply may ask for unallowed: they can be held back, or only give a reply its form.
    safe_tools: frozenset[str] = frozenset()
    # Without this, a reply may ask for a tool that its request does not show, and the program would run it.
    sees_tools: bool = True
    most_calls: int | None = None
    # The steps that give an answer.
    answering: frozenset[str] = frozenset()
    # The name of the recorded run, which the program may have given it with `handoff_trace.run`.
    run_name: str | None = None

    def save(self, path: Path) -> None:
        """Only into a folder that is this user's alone: loading the file can run code."""
        path.write_bytes(pickle.dumps(self))

    @staticmethod
    def load(path: str) -> "Instructions":
        loaded: Instructions = pickle.loads(Path(path).read_bytes())
        return loaded


def digest(*parts: Payload) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True, default=repr).encode(), digest_size=8).hexdigest()
