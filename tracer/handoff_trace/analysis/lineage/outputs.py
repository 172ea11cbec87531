"""What an agent, a model or a retriever gave for a later model, where none got it."""

from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import REPORT, Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.model.answer import last_message
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.spans.payload import Payload, is_unknown


def agent_outputs(flow: Flow, links: Links, told: set[str]) -> Iterator[Fate]:
    """`told` are the texts that are reported already, as a tool's result."""
    for agent in flow.trace.steps:
        if agent.role != "agent" or agent.status != "ok" or (parent := flow.trace.work_around(agent)) is None:
            continue
        output = last_message(final := flow.final(agent.output)) or final
        texts = flow.telling(parsed(output))
        if not texts or told.intersection(texts) or (place := flow.next_prompt(agent)) is None or place.is_unsure:
            continue
        if any(flow.was_prompted(text) or flow.is_in_answer(text) or flow.was_read(text, agent) for text in texts):
            continue
        if how := _why_unused(flow, output, parent, texts):
            route = links.absent(Write(agent.name, output, agent.id), place, parent)
            yield Fate(outcome="absent", how=how, route=route, produced=output, lost=tuple(texts))


def _why_unused(flow: Flow, output: Payload, parent: Node, texts: list[str]) -> AbsentHow | None:
    """A structured output is for code, which reads it unseen."""
    if not isinstance(parsed(output), str):
        return None
    if isinstance(parent, Tool):
        returned = flow.search(texts_of(parent.output)).shows(flow.words(texts[0]))
        if returned or is_unknown(parent.output) or parent.status != "ok":
            return None
        alone = sum(isinstance(child, Step | Call) for child in flow.trace.work_in(parent)) == 1
        return "output_withheld" if alone and parent.id in flow.requests else "output_unused"
    return "output_unused" if isinstance(parent, Step) and parent.role == "container" else None


def unprompted_outputs(flow: Flow, links: Links, told: set[str]) -> Iterator[Fate]:
    """A reply that a step read and left out of its prompts, and what retrievers found if no prompt has any of it."""
    searches = [node for node in flow.trace.nodes if isinstance(node, Tool) and node.is_retriever]
    found = [text for node in searches for text in flow.telling(node.output)]
    if found and not any(flow.was_prompted(text) or flow.is_in_answer(text) or text in told for text in found):
        first = searches[0]
        if (place := flow.next_prompt(first)) and not place.is_unsure:
            route = links.absent(Write(first.name, first.output, first.id), place, place.consumer)
            route = replace(route, noun="result")
            yield Fate(outcome="absent", how="output_unused", route=route, produced=first.output, lost=tuple(found))
    for place in flow.places:
        prompt = flow.first_prompt_in(place.node) if place.hop == "received" and not place.is_unsure else None
        for piece in place.fresh if prompt and not prompt.is_unsure else ():
            text = piece.words.text
            if piece.author != "model" or piece.path or len(text) < REPORT or piece.inner or text in told:
                continue
            if piece.value.node.id in flow.trace.by_id and not flow.was_prompted(text):
                told.add(text)
                route = links.absent(piece.value.write, prompt, place.consumer, key=piece.value.key)
                yield Fate(outcome="absent", how="read_not_prompted", route=route, produced=text, lost=(text,))
