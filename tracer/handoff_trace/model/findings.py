"""What analysis says of a trace: its handoffs, declared or inferred, and the findings at each."""

from dataclasses import dataclass, field
from typing import Literal

from handoff_trace.model.answer import TraceAnswer
from handoff_trace.model.ledger import Basis, Hop, Ledger
from handoff_trace.model.trace import Acceptance, Trace
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Channel

Kind = Literal[
    "truncated",
    "dropped",
    "overwritten",
    "merge_lost",
    "duplicated",
    "mutated_in_place",
    "altered",
    "context_overflow",
    "output_cut",
    "contract_violation",
    "unused",
    "omitted",
]
Severity = Literal["loss", "note"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    kind: Kind
    severity: Severity
    key: str | None
    # Bare step names. A producer of None is the run's own input.
    producer: str | None
    consumer: str | None
    # Where the loss happened; `source` is in this step's code.
    step: str | None = None
    # The text that did not arrive.
    lost: str | None = None
    # The row of the evidence table that gave its severity.
    evidence: str = ""
    # What tells it from other faults of its kind at the same place, such as "head", "items" or a contract's name.
    cause: str = ""
    # The number in its headline, which may differ from trace to trace.
    amount: int | None = None
    # Other values of "producer", "consumer" and "key" by which an accept rule may know it.
    aliases: tuple[tuple[str, str | None], ...] = ()
    # A phrase such as "cut to 60 characters".
    headline: str
    # A sentence on what happened, and one on what to change.
    message: str
    fix: str = ""
    produced_chars: int | None = None
    seen_chars: int | None = None
    hop: Hop = "received"
    basis: Basis = "matched"
    source: str | None = None
    # Where it was observed: the text of that line, and the operation as it is written there.
    code: str | None = None
    expression: str | None = None
    # For an omission, the user's own instructions and prohibitions among what was left out.
    instructions: tuple[str, ...] = ()
    # Why the user accepted it. An accepted finding is a note.
    accepted: str | None = None
    # Filled in by `analyse`.
    run_id: str = ""
    trace_id: str = ""
    task: str | None = None
    handoff_id: str = ""

    @property
    def is_loss(self) -> bool:
        return self.severity == "loss"


@dataclass(frozen=True, slots=True)
class Write:
    """What one producer gave to a handoff."""

    producer: str | None
    value: Payload
    span_id: str | None = None


@dataclass(frozen=True, slots=True)
class Fact:
    """One statement of a text that a model put in its own words."""

    text: str
    kept: bool


@dataclass(frozen=True, slots=True)
class Remnant:
    """What is left of a text, without any marker, and the text that it stands for."""

    kept: str
    whole: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Handoff:
    """A value on its way from one or more producers to a consumer. Every finding belongs to one, so each has a diff."""

    # Unique in its trace and the same on every analysis: the span's id where the handoff is a span.
    id: str
    writes: tuple[Write, ...]
    consumer: str | None
    consumer_id: str | None = None
    key: str | None = None
    # What the consumer received.
    seen: Payload
    # The part of the value that its prompt holds, and that LLM call; UNRECORDED when this is not known.
    prompted: Payload = UNRECORDED
    call_id: str | None = None
    # The function, schema or reducer in between, and its "file:line".
    boundary: str | None = None
    source: str | None = None
    inferred: bool = False
    # For a rewording, the facts of its source in their order.
    facts: tuple[Fact, ...] = ()
    # For cuts: putting each `whole` in place of its `kept` undoes them.
    remnants: tuple[Remnant, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def produced(self) -> Payload:
        """The one producer's value; with several, the list of their values."""
        return self.writes[0].value if len(self.writes) == 1 else [write.value for write in self.writes]

    @property
    def arrived(self) -> Payload:
        """The value at the last hop that is known."""
        return self.seen if self.prompted is UNRECORDED else self.prompted


@dataclass(frozen=True, slots=True)
class BlindSpot:
    """Something that was not seen or not checked. Equal ones are counted together in a report."""

    # Such as "the sender recorded no prompts".
    what: str
    advice: str = ""


@dataclass(frozen=True, slots=True)
class Coverage:
    """How much was compared. With no value followed, the lack of findings means nothing."""

    values: int = 0
    blind_spots: tuple[BlindSpot, ...] = ()
    # The values of which some unit ended nowhere that the trace shows.
    unaccounted: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Limit:
    """A limit on the way to a prompt, and the longest value that came to it."""

    source: str
    step: str | None
    expression: str
    limit: int
    longest: int
    unit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Hazard:
    """What `audit` reads in a graph without running it. The rules grade it and word it."""

    hazard: str
    # The source shows that a run which gets there goes wrong.
    certain: bool = True
    # The subgraph nodes that lead to it, joined by "/"; empty for the graph itself.
    subgraph: str = ""
    key: str | None = None
    nodes: tuple[str, ...] = ()
    source: str | None = None
    channel: Channel | None = None
    # For the placeholders of its wording.
    names: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruling:
    """What one rule made of something that did not arrive: it reported it, or dismissed it for a reason."""

    rule: str
    outcome: Severity | Literal["dismissed"]
    reason: str
    producer: str | None
    consumer: str | None
    key: str | None = None
    source: str | None = None
    # The ledger's value that it is about, where it is about one.
    value_id: str | None = None


@dataclass(frozen=True, slots=True)
class Analysis:
    trace: Trace
    handoffs: tuple[Handoff, ...]
    coverage: Coverage = Coverage()
    # The accept rules, of those given, that cover one of its findings.
    matched: tuple[Acceptance, ...] = ()
    ledger: Ledger = field(default_factory=Ledger)
    rulings: tuple[Ruling, ...] = ()
    limits: tuple[Limit, ...] = ()
    answer: TraceAnswer | None = None

    @property
    def findings(self) -> list[Finding]:
        return [finding for handoff in self.handoffs for finding in handoff.findings]

    def handoff(self, handoff_id: str) -> Handoff | None:
        return next((handoff for handoff in self.handoffs if handoff.id == handoff_id), None)
