"""The values of a trace, and for each text in them, the earlier texts that it was made of."""

from dataclasses import dataclass, field
from typing import Literal

from handoff_trace.analysis.match.excerpts import Excerpt
from handoff_trace.analysis.match.index import Run
from handoff_trace.analysis.match.words import Words
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import Path
from handoff_trace.model.trace import Node
from handoff_trace.spans.payload import Payload

# The "user", a "model", a "tool" and a declared "boundary" choose their words, so nothing of theirs is a cut. What
# "code" returns, what a step is "given" and what stands in a "prompt" or in its "instructions" may be built from
# earlier values.
Author = Literal["user", "model", "tool", "boundary", "code", "given", "prompt", "instructions"]
BUILT: tuple[Author, ...] = ("code", "given", "prompt", "instructions")


@dataclass(eq=False, slots=True)
class Value:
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
        return self.tool or (self.step.name if self.step else None)

    @property
    def write(self) -> Write:
        maker = self.node if self.tool else self.step
        return Write(self.producer, self.payload, maker.id if maker else None)


@dataclass(eq=False, slots=True)
class Piece:
    """One text of a value."""

    words: Words
    value: Value
    path: Path
    # Who wrote these words. The value may be a step's output that only passes them on.
    author: Author
    # The earlier texts that show in it, and those that show in them.
    runs: list[Run] = field(default_factory=list)
    # For a text that spells a structure, the texts of that.
    inner: tuple[Words, ...] = ()
    cuts: "list[Shortening]" = field(default_factory=list)
    # The values that held it after `value`, and before it.
    copies: list[Value] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Shortening:
    """Code put only a part of `source` into `within`."""

    source: Piece
    excerpt: Excerpt
    within: Piece
    # The text that `source` had been joined into before the cut, and the part of that which arrived.
    joined: tuple[Piece, Run] | None = None
