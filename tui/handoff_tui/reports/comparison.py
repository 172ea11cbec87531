"""One run against another: which faults went, came and stayed, and what became of the answers."""

from collections.abc import Iterator, Sequence

from handoff_trace.phrases import counted
from handoff_trace.results.baseline.falls import PROMPTS, Fall
from handoff_trace.results.comparison import Comparison, FaultChange, Flip
from handoff_tui.reports.blocks import Block, Lines, Row, Table
from handoff_tui.reports.faults import MOST_NOTES, value_name
from handoff_tui.wording import percent, short_source

_RATIOS = {"llm_calls": "calls", "tokens": "tokens", "latency": "time"}
_MARKS = {"came": "✗", "went": "✓", "stayed": "=", "unpaired": "?", "unobserved": "?"}


def change_lines(comparison: Comparison) -> list[str]:
    """A line for each fault of either run. Notes that stayed, and all but the first of the others, are counted."""
    notes = [change for change in comparison.faults if not change.fault.first.is_loss]
    shown = [change for change in notes if change.change in ("came", "went")][:MOST_NOTES]
    lines = [
        _change(change, comparison) for change in (*(c for c in comparison.faults if c.fault.first.is_loss), *shown)
    ]
    lines = [*fall_lines(comparison.falls), *lines]
    if others := len(notes) - len(shown):
        stayed = sum(change.change == "stayed" for change in notes)
        lines.append(
            f"{counted(others, 'other note')}, of which {stayed:,} stayed."
            if others > stayed
            else f"{counted(stayed, 'note')} stayed."
        )
    paired, sizes = len(comparison.places), (len(comparison.baseline.outcomes), len(comparison.candidate.outcomes))
    if lines and not paired:
        lines.append("No two traces have the same task or input, so the runs' faults are compared as wholes.")
    elif lines and paired < max(sizes):
        lines.append(f"Of {sizes[0]:,} and {sizes[1]:,} traces, {paired:,} have the same task or input.")
    return lines


def fall_lines(falls: Sequence[Fall], label: str = "") -> list[str]:
    lines = list(dict.fromkeys(f"✗ flow: {label}{fall_sentence(fall)}{_new_line(fall)}" for fall in falls))
    if len(lines) <= MOST_NOTES + 1:
        return lines
    return [*lines[:MOST_NOTES], f"… and {len(lines) - MOST_NOTES:,} smaller falls; `--json` has them"]


def fall_sentence(fall: Fall) -> str:
    """Such as "judge got all of debater's replies, and now gets none"."""
    what = value_name(fall.producer, fall.kind, fall.key, many=True)
    before, after = ({0.0: "none", 1.0: "all"}.get(share) or percent(share) for share in (fall.before, fall.after))
    if fall.consumer is None:
        return f"a step got {before} of {what}, and now nobody gets any"
    if fall.kind == PROMPTS:
        return f"{fall.consumer}'s prompts are {after} as long as they were"
    if fall.field:
        return f"{fall.consumer} got `{fall.field}` of {what}, and now never does"
    if fall.in_fewer_calls:
        return f"{fall.consumer} still gets {what}, but its prompts together hold {after} of what they did"
    return f"{fall.consumer} got {before} of {what}, and now gets {after}"


def _new_line(fall: Fall) -> str:
    return f". New at {short_source(fall.source)}: {(fall.code or '').strip()}" if fall.source else ""


def _change(change: FaultChange, comparison: Comparison) -> str:
    fault, before = change.fault, change.before
    run = comparison.candidate if change.after else comparison.baseline
    was = ""
    if before and change.after and (before.headline, before.traces) != (fault.headline, fault.traces):
        was = f" (before: {f'{before.headline} ' if before.headline != fault.headline else ''}on {before.traces:,})"
    mark = _MARKS[change.change] if fault.first.is_loss else "· note"
    word = "no longer observed" if change.change == "unobserved" else change.change
    return f"{mark} {word} ({fault.first.kind}) {fault.sentence(len(run.outcomes))}{was}"


def comparison_lines(comparison: Comparison) -> list[str]:
    lines = [f"{comparison.sentence[0].upper()}{comparison.sentence[1:]}.", *comparison.warnings]
    if (interval := comparison.interval) and comparison.gain is not None:
        low, high = 100 * interval.low, 100 * interval.high
        lines.append(f"Accuracy {100 * comparison.gain:+.0f} points (95% interval {low:+.0f} to {high:+.0f}).")
    if ratios := [f"{ratio:.1f}× the {_RATIOS[k]}" for k, ratio in comparison.ratios.items() if ratio is not None]:
        lines.append(f"{', '.join(ratios)}.")
    return lines


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Lines((*change_lines(comparison), *comparison_lines(comparison)))
    if comparison.flips:
        headers = ("task", "field", "change", "by step", "keyword crossed?")
        # Only a run whose steps are graded can say which of them flipped a field.
        width = len(headers) if any(flip.step for flip in comparison.flips) else 3
        rows = (Row((f.task, f.field, f.change, f.step or "–", keyword_crossed(f))[:width]) for f in comparison.flips)
        yield Table(headers[:width], tuple(rows), word_columns=width)


def keyword_crossed(flip: Flip) -> str:
    if flip.keyword_crossed is None:
        return "–"
    return "yes" if flip.keyword_crossed else "no, it was lost" if flip.keyword_produced else "no, never produced"
