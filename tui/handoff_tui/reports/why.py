"""The paths of a fact, in words."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from handoff_trace.phrases import counted, some_of
from handoff_trace.results.why import Deed, FactPath, Sighting
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.faults import place_lines
from handoff_tui.wording import opening, short_source

_DEEDS: dict[Deed, str] = {
    "given": "held it",
    "read": "read it",
    "prompted": "prompted with it",
    "wrote": "wrote it",
    "returned": "returned it",
}
_MOST_NAMES = 12


def why_blocks(paths: Iterable[FactPath]) -> Iterator[Block]:
    """Traces on which a fact went the same way are said once, those on which it vanished first."""
    ways: dict[Hashable, list[FactPath]] = {}
    for path in paths:
        steps = tuple((sighting.step, sighting.deed) for sighting in path.sightings)
        turns = path.turns, path.left_at, path.missed
        ways.setdefault((path.text, path.run_id, turns, path.is_unsure, path.source, steps), []).append(path)
    for alike in sorted(ways.values(), key=lambda alike: (alike[0].arrived, not alike[0].missed_step, -len(alike))):
        is_whole = alike[0].arrived and not alike[0].missed_step
        yield Heading(f"{verdict(alike[0])}{_where(alike)}", "plain" if is_whole else "loss")
        if alike[0].sightings:
            first = 0 if alike[0].turns > 1 else 1
            rows = tuple(Row(cells[first:]) for cells in _rows(alike[0].sightings))
            yield Table(("turn", "step", "", "text")[first:], rows, word_columns=4 - first)
        if lines := reason_lines(alike[0]):
            yield Lines(lines)


def verdict(path: FactPath) -> str:
    if not path.sightings:
        return f'✗ No step ever had "{path.text}"'
    if path.arrived:
        mark = "!" if path.missed or path.missed_step else "?" if path.is_unsure else "✓"
        last = f", at turn {path.turns} of {path.turns}," if path.turns > 1 else ""
        lost = f"was lost on its way to {path.missed_step}, but " if path.missed_step else ""
        return f'{mark} "{path.text}" {lost}reached the step that wrote the answer{last}'
    if path.sightings[-1].step is None:
        return f'✗ "{path.text}" was in the input and reached no step'
    when = f", at turn {path.left_at} of {path.turns}," if path.turns > 1 else ""
    return f'✗ "{path.text}" vanished at {path.vanished_at}{when}'


def deed_of(sighting: Sighting) -> str:
    return _DEEDS[sighting.deed] + (", reworded" if sighting.reworded else "")


def reason_lines(path: FactPath) -> tuple[str, ...]:
    missed = f"{'turn' if len(path.missed) == 1 else 'turns'} {some_of(list(map(str, path.missed)), _MOST_NAMES)}"
    lines = [f"The answer was written without it at {missed}."] if path.missed else []
    if path.is_unsure:
        lines.append("That prompt was cut, or is partly encrypted or on the server, so the model may not have seen it.")
    if path.sightings and not (path.arrived or path.finding or path.source) and (source := path.sightings[-1].source):
        lines.append(f"No cut explains it. It was last seen at {short_source(source)}.")
    if finding := path.finding:
        lines += filter(None, [finding.message, finding.fix and f"Fix: {finding.fix}"])
    return *lines, *place_lines(path.source, path.code)


def _rows(sightings: Sequence[Sighting]) -> Iterator[tuple[str, ...]]:
    """A text is quoted where it changes."""
    before = None
    for sighting in sightings:
        quote = "" if sighting.quote == before else opening(sighting.quote)
        yield str(sighting.turn), sighting.step or "input", deed_of(sighting), quote
        before = sighting.quote


def _where(alike: Sequence[FactPath]) -> str:
    is_chat = alike[0].turns > 1
    names = [(is_chat and path.conversation) or path.task or path.trace_id[:8] for path in alike]
    if len(alike) == 1:
        return f" in conversation {names[0]}" if is_chat else f" on {names[0]}"
    noun = "conversation" if is_chat else "task" if alike[0].task else "trace"
    return f" {'in' if is_chat else 'on'} {counted(len(alike), noun)}: {some_of(names, _MOST_NAMES)}"
