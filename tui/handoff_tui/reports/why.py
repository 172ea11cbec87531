"""The paths of a fact, in words."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from handoff_trace.results.why import Deed, FactPath, Sighting
from handoff_tui.reports.blocks import Block, Heading, Lines, Row, Table
from handoff_tui.reports.faults import place_lines
from handoff_tui.wording import counted

_DEEDS: dict[Deed, str] = {
    "given": "held it",
    "read": "read it",
    "prompted": "prompted with it",
    "wrote": "wrote it",
    "returned": "returned it",
}
_LONGEST_QUOTE, _MOST_NAMES = 200, 12


def why_blocks(paths: Iterable[FactPath]) -> Iterator[Block]:
    """Traces on which a fact went the same way are said once, those on which it vanished first."""
    ways: dict[Hashable, list[FactPath]] = {}
    for path in paths:
        steps = tuple((sighting.step, sighting.deed) for sighting in path.sightings)
        ways.setdefault((path.text, path.run_id, path.arrived, steps), []).append(path)
    for alike in sorted(ways.values(), key=lambda alike: (alike[0].arrived, -len(alike))):
        yield Heading(f"{verdict(alike[0])}{_where(alike)}", "plain" if alike[0].arrived else "loss")
        if alike[0].sightings:
            yield Table(("step", "", "text"), tuple(_rows(alike[0].sightings)), word_columns=3)
        if lines := reason_lines(alike[0]):
            yield Lines(lines)


def verdict(path: FactPath) -> str:
    if not path.sightings:
        return f'✗ No step ever had "{path.text}"'
    if path.arrived:
        return f'✓ "{path.text}" reached the step that wrote the answer'
    if path.sightings[-1].step is None:
        return f'✗ "{path.text}" was in the input and reached no step'
    return f'✗ "{path.text}" vanished at {path.vanished_at}'


def deed_of(sighting: Sighting) -> str:
    return _DEEDS[sighting.deed] + (", reworded" if sighting.reworded else "")


def reason_lines(path: FactPath) -> tuple[str, ...]:
    if (finding := path.finding) is None:
        return ()
    fix = [f"Fix: {finding.fix}"] if finding.fix else []
    return finding.message, *fix, *place_lines(finding.source, finding.code)


def _rows(sightings: Sequence[Sighting]) -> Iterator[Row]:
    """A text is quoted where it changes."""
    before = None
    for sighting in sightings:
        quote = "" if sighting.quote == before else sighting.quote
        if len(quote) > _LONGEST_QUOTE:
            quote = f"{quote[:_LONGEST_QUOTE]}… ({counted(len(quote) - _LONGEST_QUOTE, 'more character')})"
        yield Row((sighting.step or "input", deed_of(sighting), quote))
        before = sighting.quote


def _where(alike: Sequence[FactPath]) -> str:
    names = [path.task or path.trace_id[:8] for path in alike[:_MOST_NAMES]]
    if len(alike) == 1:
        return f" on {names[0]}"
    more = f" and {len(alike) - len(names):,} more" if len(alike) > len(names) else ""
    return f" on {counted(len(alike), 'task' if alike[0].task else 'trace')}: {', '.join(names)}{more}"
