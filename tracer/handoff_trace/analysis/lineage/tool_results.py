"""Results that a model asked for and never got."""

from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.lineage.contents import media_in, texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate, PartHow
from handoff_trace.analysis.lineage.flow import REPORT, Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.analysis.match.cuts import Cut, telling_marker
from handoff_trace.analysis.match.remainder import remainder
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import as_text, is_message, parsed
from handoff_trace.model.trace import Call, Message, Step, Tool
from handoff_trace.spans.payload import Payload, is_unknown


def tool_results(flow: Flow, links: Links) -> Iterator[Fate]:
    for tool in flow.trace.nodes:
        if isinstance(tool, Tool) and tool.id in flow.requests and tool.status == "ok" and not is_unknown(tool.output):
            yield from _fates(flow, links, tool)


def _fates(flow: Flow, links: Links, tool: Tool) -> Iterator[Fate]:
    asker, asked = flow.requests[tool.id]
    place, answer = flow.answer_to(asked, tool)
    texts = flow.telling(parsed(tool.output))
    if place is None and texts and _came_too_late(flow, tool, asker, texts):
        yield _absent(flow, links, tool, "result_unread", texts, None, None)
    if place is None or place.is_unsure:
        return
    missing = [text for text in texts if not flow.was_prompted(text)]
    media = media_in(tool.output) if not _has_new_media(flow, place, asker) else []
    how: AbsentHow | None = None
    if texts and len(missing) == len(texts):
        asked_again = place.consumer.name == (flow.trace.step_of(asker) or asker).name
        how = _why_unread(flow, tool, texts, answer, asked_again=asked_again)
    elif media and (answer or texts):
        how, missing = "media", [f"[{_kind(part)} from {tool.name}]" for part in media]
    elif missing and answer and _is_record(tool.output) and not _resembles(flow, missing, answer):
        how = "result_fields"
    if how is None and answer:
        yield from _preview(flow, links, tool, place, answer)
    elif how:
        yield _absent(flow, links, tool, how, missing, place, answer)


def _absent(
    flow: Flow, links: Links, tool: Tool, how: AbsentHow, lost: list[str], place: Place | None, answer: Message | None
) -> Fate:
    step = flow.trace.step_of(tool)
    at = place.consumer if place and answer else step
    route = links.absent(Write(tool.name, tool.output, tool.id), place, at, seen=answer.text if answer else "")
    route = replace(route, noun="result", aliases=(("key", tool.name), ("producer", step.name if step else tool.name)))
    return Fate(outcome="absent", how=how, route=route, produced=tool.output, lost=tuple(lost))


def _came_too_late(flow: Flow, tool: Tool, asker: Call, texts: list[str]) -> bool:
    """Whether the work ended on something else, and this result went nowhere.

    The last tool of a job often only acts and says so. A short result therefore counts only if its sibling was used.
    """
    trace = flow.trace
    if trace.root.status != "ok" or any(flow.is_in_answer(t) or flow.was_read(t, tool) for t in texts):
        return False
    siblings = (trace.by_id.get(span_id) for span_id, (call, _) in flow.requests.items() if call is asker)
    if any(flow.is_in_answer(text) for other in siblings if other for text in flow.telling(parsed(other.output))):
        return True
    if is_unknown(trace.root.output) or not trace.root.output or trace.calls[-1].start_ns > tool.start_ns:
        return False
    # A step's own code may have run the tool and read the result. An agent or a history holds it only for a model.
    in_agent = any(isinstance(node, Step) and node.role == "agent" for node in trace.ancestors(tool))
    if not in_agent and not flow.search(texts_of(trace.root.output)).shows(flow.words(texts[0])):
        return False
    given = flow.search(texts_of(tool.input))
    return sum(len(text) for text in texts if not given.shows(flow.words(text))) >= REPORT


def _preview(flow: Flow, links: Links, tool: Tool, place: Place, answer: Message) -> Iterator[Fate]:
    """A long result of which the model was shown lines from here and there, in a layout that hides the cut."""
    text = max(texts_of(parsed(tool.output)), key=len, default="")
    words = flow.words(text)
    if len(text) < 2 * len(answer.text) or words in flow.pieces.shortened:
        return
    if any(arrival.run is None and arrival.place.hop == "prompted" for arrival in flow.arrivals.get(words, ())):
        return
    rest = remainder([text], [flow.prompted])
    if rest.found and rest.share < 0.9:
        how: PartHow = "cut" if telling_marker(answer.text) and rest.found <= len(answer.text) else "scattered"
        route = links.absent(Write(tool.name, text, tool.id), place, place.consumer, seen=answer.text)
        route, cut = replace(route, noun="result"), Cut("middle", ((0, rest.found),))
        lost = tuple(rest.missing)
        yield Fate(outcome="part", how=how, route=route, produced=text, seen=answer.text, lost=lost, cut=cut)


def _why_unread(
    flow: Flow, tool: Tool, texts: list[str], answer: Message | None, *, asked_again: bool
) -> AbsentHow | None:
    """`asked_again`: the next prompt is for the model that wanted the result."""
    if any(map(flow.is_in_answer, texts)):
        is_unread = answer is None and not any(flow.was_read(text, tool) for text in texts)
        return "output_unused" if is_unread and all(map(flow.is_only_in_final_state, texts)) else None
    if answer is not None:
        if _resembles(flow, texts, answer):
            return None
        # An object may be shown by its own `str`, which need not spell its fields.
        plain = isinstance(tool.output, str) or len(answer.text) < sum(map(len, texts)) / 2
        return "result_replaced" if plain else "result_fields"
    given = flow.search(texts_of(tool.input))
    if flow.is_transfer(tool.name, [tool.input, tool.output], tool) or all(given.shows(flow.words(t)) for t in texts):
        return None
    if any(flow.was_read(text, tool, by_editors=not asked_again) for text in texts):
        return None
    return "output_unused" if _is_an_output(flow, tool, texts[0]) else "result_unread"


def _is_an_output(flow: Flow, tool: Tool, text: str) -> bool:
    """Whether its agent returned the result to the program, whose code may read it unseen."""
    ancestors = list(flow.trace.ancestors(tool))
    if any(isinstance(node, Tool) for node in ancestors):
        return False
    agent = next((node for node in ancestors if isinstance(node, Step) and node.role == "agent"), None)
    return agent is not None and flow.search(texts_of(flow.final(agent.output))).holds(flow.words(text).words)


def _resembles(flow: Flow, texts: list[str], answer: Message) -> bool:
    """Whether the answer has most of their words, in another form."""
    words = {word for text in texts for word in flow.words(text).words.split()}
    return 2 * len(words.intersection(flow.words(answer.text).words.split())) > len(words)


def _is_record(output: Payload) -> bool:
    return isinstance(parsed(output), dict) and not is_message(output)


def _has_new_media(flow: Flow, place: Place, asker: Call) -> bool:
    if not flow.media_prompted:
        return False
    before = {item for message in asker.messages for item in message.media}
    return any(order >= place.order and item not in before for item, order in flow.media_prompted.items())


def _kind(part: Payload) -> str:
    return next((kind for kind in ("audio", "video", "image") if kind in as_text(part)[:200]), "file")
