"""From a run's stored traces to their analyses, each with the turns of its conversation that came before it."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace

from handoff_trace.model.findings import Analysis, Finding
from handoff_trace.model.trace import Acceptance, Trace
from handoff_trace.spans.span import Span
from handoff_trace.store.reader import Store
from handoff_trace.store.traces import TraceEntry, batches

# A trace is analysed beside at most this many earlier turns.
EARLIER_TURNS = 3

Entries = tuple[TraceEntry, ...]
# By conversation, its latest turns so far.
LatestTurns = MutableMapping[str, Entries]


@dataclass(frozen=True, slots=True)
class Turn:
    """A trace's place in its conversation, if it is in one."""

    entry: TraceEntry
    conversation: str | None = None
    earlier: Entries = ()


def next_turn(latest: LatestTurns, entry: TraceEntry, conversation: str | None) -> Turn:
    if conversation is None:
        return Turn(entry)
    earlier = latest.get(conversation, ())
    latest[conversation] = (*earlier, entry)[-EARLIER_TURNS:]
    return Turn(entry, conversation, earlier)


@dataclass(frozen=True, slots=True)
class Analyser:
    store: Store
    run_id: str
    accepted: tuple[Acceptance, ...]
    keep: tuple[str, ...]

    def in_order(
        self, entries: Iterable[TraceEntry], latest: LatestTurns, known: Mapping[TraceEntry, Turn]
    ) -> Iterator[tuple[Turn, Analysis | None]]:
        """A trace that is `known`, with the same earlier turns, is not read. One that has been deleted is left out."""
        for batch in batches(entries):
            traces = self.read(entry for entry in batch if entry not in known)
            turns = [
                next_turn(latest, entry, (traces.get(entry) or known[entry]).conversation)
                for entry in batch
                if entry in traces or entry in known
            ]
            new = [turn for turn in turns if known.get(turn.entry) != turn]
            traces |= self.read({each for turn in new for each in (turn.entry, *turn.earlier)} - traces.keys())
            for turn in turns:
                if known.get(turn.entry) == turn:
                    yield turn, None
                elif turn.entry in traces:
                    yield turn, self.analyse(traces[turn.entry], [traces[e] for e in turn.earlier if e in traces])

    def read(self, entries: Iterable[TraceEntry]) -> dict[TraceEntry, Trace]:
        wanted = list(entries)
        fetched = zip(wanted, self.store.fetch(self.run_id, wanted), strict=True)
        return {entry: trace_of(spans) for entry, spans in fetched if spans}

    def analyse(self, trace: Trace, earlier: Sequence[Trace]) -> Analysis:
        # The viewer's first screen and a cached summary need neither this nor the dialects, which are slow to load.
        from handoff_trace.analysis.analyse import analyse

        analysis = analyse(trace, self.accepted, earlier, self.keep)
        return _advised(analysis) if analysis.findings else analysis


def _advised(analysis: Analysis) -> Analysis:
    """With each framework's advice in the fixes. It is looked up once for findings that are alike."""
    from handoff_trace.integrations.advice import advice_for

    alike = {(f.kind, f.step, f.consumer): f for f in analysis.findings}
    advice = {name: advice_for(finding, analysis.trace) for name, finding in alike.items()}
    if not any(advice.values()):
        return analysis

    def advised(f: Finding) -> Finding:
        return replace(f, fix=f"{f.fix} {advice[f.kind, f.step, f.consumer]}".strip())

    handoffs = (replace(handoff, findings=tuple(map(advised, handoff.findings))) for handoff in analysis.handoffs)
    return replace(analysis, handoffs=tuple(handoffs))


def trace_of(spans: Sequence[Span]) -> Trace:
    from handoff_trace.dialects import read_trace

    return read_trace(spans)
