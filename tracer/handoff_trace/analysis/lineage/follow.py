"""Following every value of a trace: the handoffs that it crossed, and its fate wherever it did not arrive whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.analysis.lineage.arguments import argument_fates
from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.conversations import prompts_of
from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.fields import discarded_fields
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.history import History
from handoff_trace.analysis.lineage.links import Links, Shortfall
from handoff_trace.analysis.lineage.list_parts import ListParts
from handoff_trace.analysis.lineage.markers import markers
from handoff_trace.analysis.lineage.outputs import agent_outputs, unprompted_outputs
from handoff_trace.analysis.lineage.repeats import repeated_messages
from handoff_trace.analysis.lineage.requests import unprompted_requests
from handoff_trace.analysis.lineage.text_parts import TextParts
from handoff_trace.analysis.lineage.tool_calls import unanswered_calls
from handoff_trace.analysis.lineage.tool_results import tool_results
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Handoff
from handoff_trace.model.payloads import as_text


@dataclass(frozen=True, slots=True)
class Lineage:
    handoffs: list[Handoff]
    fates: list[Fate]


def follow(flow: Flow, found: Sequence[Handoff]) -> Lineage:
    """`found` are the handoffs that were declared or went through state. What they report is not told again."""
    links = Links(flow, found)
    reported = flow.search(f.lost for handoff in found for f in handoff.findings if f.lost and f.kind != "unused")
    fates = [*argument_fates(flow, links), *_parts(flow, links, reported)]
    if flow.trace.calls:
        fates += [fate for fate in _wholes(flow, links, found) if not _is_reported(flow, fate, reported)]
        links.follow_into_prompts()
    return Lineage(list(links.handoffs.values()), fates)


def _parts(flow: Flow, links: Links, reported: Haystack) -> Iterator[Fate]:
    texts, lists = TextParts(flow), ListParts(flow)
    for place in flow.places:
        shortfalls = list(texts.at(place))
        if flow.pieces.lists:
            shortfalls += lists.at(place, shortfalls)
        if place.current:
            if shortfalls := [short for short in shortfalls if not _is_reported(flow, short, reported)]:
                yield from links.parts(place, shortfalls)
            links.link_whole(place)


def _wholes(flow: Flow, links: Links, found: Sequence[Handoff]) -> Iterator[Fate]:
    fates = [*tool_results(flow, links), *unanswered_calls(flow, links)] if flow.tool_names else []
    fates += discarded_fields(flow, links)
    fates += unprompted_requests(flow, links)
    fates += agent_outputs(flow, links, _lost(fates))
    fates += unprompted_outputs(flow, links, _lost(fates))
    if len(flow.trace.calls) > 1 or len(flow.trace.calls[0].messages) > 1:
        prompts = prompts_of(flow)
        fates += History(flow, links, _lost(fates)).fates(prompts)
        # What a reducer doubled is reported there.
        if not any(finding.kind == "duplicated" for handoff in found for finding in handoff.findings):
            fates += repeated_messages(flow, links, prompts)
    yield from fates
    yield from markers(flow, links)


def _lost(fates: Sequence[Fate]) -> set[str]:
    return {text for fate in fates for text in texts_of([*fate.lost, fate.produced])}


def _is_reported(flow: Flow, fate: Fate | Shortfall, reported: Haystack) -> bool:
    if not reported.texts or not fate.lost:
        return False
    first = max(texts_of(fate.lost[0]), key=len, default=as_text(fate.lost[0]))
    return reported.contains(flow.words(first).words[:200])
