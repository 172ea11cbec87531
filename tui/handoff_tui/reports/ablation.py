"""An ablation's verdicts, and the two replies of a call that was sent again."""

from collections.abc import Iterator, Sequence
from typing import Any

from handoff_trace.analysis.diff import diff_words
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.summary import RunSummary
from handoff_tui.reports.blocks import Block, Diff, Heading, Lines, Piece, Row, Table
from handoff_tui.wording import UNKNOWN, counted, fraction

_HEADERS = ("arm", "verdict", "fields", "points (95% interval)", "p", "tokens", "time")


def ablation_blocks(parent: RunSummary, verdicts: Sequence[ArmVerdict]) -> Iterator[Block]:
    info = parent.info
    facts = [info.id, *filter(None, [parent.model]), *(["replayed"] if info.replayed else [])]
    yield Heading(f"Ablation of {info.name} ({', '.join(facts)})")
    if not verdicts:
        return
    unchanged = Row(("unchanged", "", fraction(parent.fields_correct, parent.fields_total), "", "", "", ""))
    yield Table(_HEADERS, (unchanged, *map(_row, verdicts)), word_columns=2)
    yield Lines(tuple(verdict.sentence for verdict in verdicts))
    warned: dict[str, list[str]] = {}
    for verdict in verdicts:
        for warning in verdict.warnings:
            warned.setdefault(warning, []).append(verdict.name)
    if warned:
        lines = (w if len(names) == len(verdicts) else f"{', '.join(names)}: {w}" for w, names in warned.items())
        yield Lines(tuple(lines), "note")
    method = (
        f"Points are the change in the share of fields right, paired by task. p allows for "
        f"{counted(len(verdicts), 'arm')}. Harmless means within {100 * verdicts[0].margin:g} points."
    )
    yield Lines((method,), "quiet")


def _row(verdict: ArmVerdict) -> Row:
    gain = p = "–"
    if verdict.gain is not None and verdict.interval and verdict.adjusted_p is not None:
        gain = f"{_points(verdict.gain)} ({_points(verdict.interval.low)} to {_points(verdict.interval.high)})"
        p = "<0.001" if verdict.adjusted_p < 0.001 else f"{verdict.adjusted_p:.2g}"
    ratios = (UNKNOWN if ratio is None else f"{ratio:.2f}×" for ratio in (verdict.tokens, verdict.time))
    return Row((verdict.name, verdict.kind, fraction(verdict.fields_correct, verdict.fields_total), gain, p, *ratios))


def _points(share: float) -> str:
    return f"{round(100 * share):+d}" if round(100 * share) else "0"


def arm_json(verdict: ArmVerdict) -> dict[str, Any]:
    return {
        "name": verdict.name,
        "run": verdict.run_id,
        "change": verdict.change,
        "producer": verdict.producer,
        "consumer": verdict.consumer,
        "step": verdict.step,
        "verdict": verdict.kind,
        "sentence": verdict.sentence,
        "fields_correct": verdict.fields_correct,
        "fields_total": verdict.fields_total,
        "tasks": verdict.tasks,
        "gain": verdict.gain,
        "interval": verdict.interval and [verdict.interval.low, verdict.interval.high],
        "p_value": verdict.p_value,
        "adjusted_p": verdict.adjusted_p,
        "tasks_needed": verdict.tasks_needed,
        "ratios": {"tokens": verdict.tokens, "latency": verdict.time},
        "flaky": verdict.flaky,
        "warnings": verdict.warnings,
    }


def replies_block(before: str, after: str) -> Block:
    if before == after:
        return Diff("the reply, which is the same either way", (Piece("equal", before),), "", ())
    segments = diff_words(before, after)
    left = (Piece("equal" if s.kind == "equal" else "removed", s.produced) for s in segments if s.produced)
    right = (Piece("equal" if s.kind == "equal" else "added", s.seen) for s in segments if s.seen)
    return Diff("reply with the loss", tuple(left), "reply with the text put back", tuple(right))
