"""An ablation's verdicts, and the answers or replies that differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from textwrap import shorten
from typing import Any

from handoff_trace.phrases import counted
from handoff_trace.results.ablation import ArmVerdict
from handoff_trace.results.ablation.conduct import is_deed
from handoff_trace.results.ablation.trial import named
from handoff_trace.results.ablation.verdicts import AnswerPair
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.blocks import Block, Diff, DiffPiece, Heading, Lines, Row, Table
from handoff_tui.reports.word_diff import diff_words
from handoff_tui.wording import UNKNOWN, fraction

_HEADERS = ("experiment", "verdict", "right", "points (95% interval)", "p", "tokens", "time")
_MOST_PAIRS, _MOST_ASPECTS = 3, 5


def ablation_blocks(
    parent: RunSummary, verdicts: Sequence[ArmVerdict], pairs: Mapping[str, Sequence[AnswerPair]] | None = None
) -> Iterator[Block]:
    """`pairs` has the changed answers by arm. They are shown where no grade says which is the better."""
    info = parent.info
    facts = [info.id, *filter(None, [parent.model]), *(["replayed"] if info.replayed else [])]
    yield Heading(f"Experiments on {info.name} ({', '.join(facts)})")
    if verdicts:
        yield Lines(tuple(line for verdict in verdicts for line in _effect_lines(verdict)))
    for verdict in verdicts:
        if verdict.gain is None and (changed := (pairs or {}).get(verdict.name)):
            yield Heading(verdict.title)
            yield from _pair_blocks(changed)
    if graded := [verdict for verdict in verdicts if verdict.gain is not None]:
        recorded = Row(("As recorded", "", fraction(parent.fields_correct, parent.fields_total), "", "", "", ""))
        yield Table(_HEADERS, (recorded, *map(_row, graded)), word_columns=2)
    if warnings := tuple(_warnings(verdicts)):
        yield Lines(warnings, "note")
    if graded:
        method = (
            "The verdict says whether the effect would hold on other tasks like these. Points are the change in the "
            f"share of fields right, paired by task. p allows for {counted(len(verdicts), 'experiment')}. "
            f"Harmless means within {100 * verdicts[0].margin:g} points."
        )
        yield Lines((method,), "quiet")
    elif verdicts and not parent.graded_traces:
        yield Lines(("No answer is graded. To learn which are better, record with `exec --tasks FILE`.",), "quiet")


def _effect_lines(verdict: ArmVerdict) -> Iterator[str]:
    yield verdict.sentence
    for label, tasks in (("Fixed", verdict.fixed), ("Broken", verdict.broken)):
        if tasks and verdict.change == "whole":
            yield f"  {label}: {named(tasks)}"
    if len(verdict.aspects) > 1 and verdict.gain is None and any(is_deed(each.name) for each in verdict.aspects):
        yield f"  Changed: {', '.join(f'{each.name} ({each.changed:,})' for each in verdict.aspects[:_MOST_ASPECTS])}"
    yield from (f"  {task} {action}" for task, action in [*verdict.stopped.items()][:_MOST_PAIRS])
    if verdict.stopped:
        others = len(verdict.stopped) - _MOST_PAIRS
        more = f"{others:,} more stopped too. " if others > 0 else ""
        yield f"  {more}That was not done, and nothing after it is graded. --allow NAME lets it happen."


def _pair_blocks(pairs: Sequence[AnswerPair]) -> Iterator[Block]:
    for pair in pairs[:_MOST_PAIRS]:
        yield _diff(
            f"before, on {pair.task} ({shorten(pair.input, 60, placeholder='…')})", pair.before, "after", pair.after
        )
    if more := len(pairs[_MOST_PAIRS:]):
        yield Lines((f"`ablate --json` has {counted(more, 'more pair')}.",), "quiet")


def _warnings(verdicts: Sequence[ArmVerdict]) -> Iterator[str]:
    warned: dict[str, list[str]] = {}
    for verdict in verdicts:
        for warning in verdict.warnings:
            warned.setdefault(warning, []).append(verdict.title)
    return (text if len(titles) == len(verdicts) else f"{'; '.join(titles)}: {text}" for text, titles in warned.items())


def _row(verdict: ArmVerdict) -> Row:
    gain = p = "–"
    if verdict.gain is not None and verdict.interval and verdict.adjusted_p is not None:
        gain = f"{_points(verdict.gain)} ({_points(verdict.interval.low)} to {_points(verdict.interval.high)})"
        p = "<0.001" if verdict.adjusted_p < 0.001 else f"{verdict.adjusted_p:.2g}"
    ratios = (UNKNOWN if ratio is None else f"{ratio:.2f}×" for ratio in (verdict.tokens, verdict.time))
    return Row((verdict.title, verdict.kind, fraction(verdict.fields_correct, verdict.fields_total), gain, p, *ratios))


def _points(share: float) -> str:
    return f"{round(100 * share):+d}" if round(100 * share) else "0"


def arm_json(verdict: ArmVerdict, pairs: Sequence[AnswerPair] = ()) -> dict[str, Any]:
    return {
        "name": verdict.name,
        "run": verdict.run_id,
        "change": verdict.change,
        "kind": verdict.fault_kind,
        "key": verdict.key,
        "producer": verdict.producer,
        "consumer": verdict.consumer,
        "step": verdict.step,
        "verdict": verdict.kind,
        "sentence": verdict.sentence,
        "fields_correct": verdict.fields_correct,
        "fields_total": verdict.fields_total,
        "tasks": verdict.tasks,
        "fixed": verdict.fixed,
        "broken": verdict.broken,
        "changed": verdict.changed,
        "changed_by_chance": verdict.changed_by_chance,
        "aspects": [*map(asdict, verdict.aspects)],
        "stopped": verdict.stopped,
        "pairs": [*map(asdict, pairs)],
        "gain": verdict.gain,
        "interval": verdict.interval and [verdict.interval.low, verdict.interval.high],
        "p_value": verdict.p_value,
        "adjusted_p": verdict.adjusted_p,
        "tasks_needed": verdict.tasks_needed,
        "ratios": {"tokens": verdict.tokens, "latency": verdict.time},
        "flaky": verdict.flaky,
        "left_out": verdict.left_out,
        "warnings": verdict.warnings,
    }


def replies_block(before: str, after: str) -> Block:
    if before == after:
        return Diff("the reply, which is the same either way", (DiffPiece("equal", before),), "", ())
    return _diff("reply with the loss", before, "reply with the text put back", after)


def _diff(first_label: str, first: str, second_label: str, second: str) -> Diff:
    segments = diff_words(first, second)
    left = (DiffPiece("equal" if s.kind == "equal" else "removed", s.produced) for s in segments if s.produced)
    right = (DiffPiece("equal" if s.kind == "equal" else "added", s.seen) for s in segments if s.seen)
    return Diff(first_label, tuple(left), second_label, tuple(right))
