"""Sentences about faults and coverage, alike in commands, screens and reports."""

from collections.abc import Collection, Sequence

from handoff_trace.model.faults import Fault
from handoff_trace.model.findings import Finding, Limit
from handoff_trace.phrases import counted
from handoff_trace.results.faults import RunFault
from handoff_trace.results.run_summary import RunSummary
from handoff_trace.results.totals import Unseen
from handoff_tui.wording import percent, short_source

# A list of notes that is longer than this is not read.
MOST_NOTES = 8
_PLURALS = {"reply": "replies", "result": "results", "write": "writes"}


def run_labels(summaries: Sequence[RunSummary]) -> dict[str, str]:
    """By run id, its name; with its id where two runs share a name."""
    names = [run.info.name for run in summaries]
    return {
        run.info.id: name if names.count(name) == 1 else f"{name} {run.info.id[:12]}"
        for run, name in zip(summaries, names, strict=True)
    }


def fault_sentence(fault: RunFault, run: RunSummary, label: str = "") -> str:
    """Such as "✗ loss (truncated) planner → executor: plan cut to 60 characters on 12 of 12 tasks"."""
    return _title(fault.first, f"{label}{fault.sentence(len(run.outcomes))}")


def finding_title(finding: Finding) -> str:
    return _title(finding, Fault((finding,)).sentence(1))


def _title(finding: Finding, sentence: str) -> str:
    accepted = f" (accepted: {finding.accepted})" if finding.accepted else ""
    return f"{'✗ loss' if finding.is_loss else '· note'} ({finding.kind}) {sentence}{accepted}"


def fault_weight(fault: RunFault, run: RunSummary) -> str:
    """What is known of whether it mattered; empty if nothing is."""
    if fault.cost:
        return f"Measured: {fault.cost.effect}."
    if fault.wrong_with is None or fault.wrong_without is None or (not fault.first.is_loss and fault.excess_wrong < 1):
        return ""
    others = counted(run.graded_traces - fault.totals.graded, "other")
    return f"Wrong answers: {percent(fault.wrong_with)} of these tasks, {percent(fault.wrong_without)} of the {others}."


def closing_line(summaries: Sequence[RunSummary], kinds: Collection[str] = (), *, has_fallen: bool = False) -> str:
    """How much was found in how much. It says "No losses" only where nothing is unseen or unaccounted for."""
    faults = [fault for run in summaries for fault in run.faults if not kinds or fault.first.kind in kinds]
    losses = [fault.totals.findings for fault in faults if fault.first.is_loss]
    notes = sum(fault.totals.findings for fault in faults) - sum(losses)
    values, traces = sum(run.values for run in summaries), counted(sum(len(r.outcomes) for r in summaries), "trace")
    if not values and not faults:
        return f"Nothing to compare in {traces}: no value was seen on its way to a step or a model."
    doubts = "" if losses else _doubts(summaries, has_fallen)
    found = counted(sum(losses), "loss", "losses") if losses else "No loss found" if doubts else "No losses"
    found += f" of the kind {' or '.join(kinds)}" if kinds and not losses else ""
    causes = len({fault.origin for fault in faults if fault.first.is_loss})
    found += f" from {counted(causes, 'cause')}" if sum(losses) > causes else ""
    found += f" and {counted(notes, 'note')}" if notes else ""
    return f"{found} in {counted(values, 'value')} followed through {traces}{doubts}."


def _doubts(summaries: Sequence[RunSummary], has_fallen: bool) -> str:
    unaccounted = sum(run.unaccounted for run in summaries)
    doubts = [f"{counted(unaccounted, 'value is', 'values are')} unaccounted for"] if unaccounted else []
    doubts += ["the flow fell"] * has_fallen
    doubts += ["not everything was seen"] * any(run.has_gaps for run in summaries)
    return f", but {' and '.join(doubts)}" if doubts else ""


def value_name(producer: str | None, kind: str, key: str | None, *, many: bool = False) -> str:
    """Such as "planner's reply" or "the input's `ticket`"."""
    if key:
        return f"{producer or 'the input'}'s `{key}`"
    noun = _PLURALS.get(kind, kind) if many else kind
    return f"{producer}'s {noun}" if producer else f"the {noun}"


def place_lines(source: str | None, code: str | None) -> list[str]:
    """The place, and under it the line's code where that was recorded."""
    if not source:
        return []
    return [f"At: {short_source(source)}", *(f"    {line}" for line in (code or "").strip().splitlines())]


def limit_sentence(limit: Limit) -> str:
    """Such as "ticket[:4000] at app.py:12, longest so far 1,020"."""
    is_spelled = str(limit.limit) in limit.expression.replace("_", "")
    size = "" if is_spelled else f" (keeps {limit.limit:,})"
    longest = (
        f"{limit.longest:,}" if limit.unit == "characters" else counted(limit.longest, limit.unit.removesuffix("s"))
    )
    return f"{limit.expression}{size} at {short_source(limit.source)}, longest so far {longest}"


def blind_spots(summaries: Sequence[RunSummary]) -> list[Unseen]:
    """The most frequent first."""
    sums: dict[tuple[str, str], Unseen] = {}
    for spot in (spot for run in summaries for spot in run.blind_spots):
        total = sums.setdefault((spot.what, spot.advice), Unseen(spot.what, spot.advice, 0, 0))
        total += spot
    return sorted(sums.values(), key=lambda spot: -spot.traces)


def unseen_lines(summaries: Sequence[RunSummary], most: int = MOST_NOTES) -> list[str]:
    total, spots = sum(len(run.outcomes) for run in summaries), blind_spots(summaries)
    lines = []
    for spot in spots[:most]:
        where = f" in {spot.traces:,} of {total:,} traces" if spot.traces < total else ""
        times = f" ({spot.times:,} times)" if spot.times > spot.traces else ""
        lines.append(f"Not seen{where}: {spot.what.rstrip('.')}{times}. {spot.advice}".strip())
    return lines + [f"`check --json` names {len(spots) - most:,} more."] * (len(spots) > most)
