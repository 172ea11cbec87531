"""What a user or a calling agent asked, where no model got it."""

from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.lineage.contents import media_in, texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import is_conversation, is_message
from handoff_trace.model.trace import Node, Step, Tool
from handoff_trace.providers.roles import role_of
from handoff_trace.spans.payload import Payload


def unprompted_requests(flow: Flow, links: Links) -> Iterator[Fate]:
    trace, told = flow.trace, set[str]()
    for node in trace.steps:
        parent = trace.work_around(node)
        if not _takes_a_request(node, parent) or node.status != "ok" or not (asked := _requests(node)):
            continue
        if (place := flow.first_prompt_in(node)) is None or place.is_unsure:
            continue
        latest = next((request for request in reversed(asked) if not _is_instruction(request)), None)
        for request in asked:
            lost = _missing(flow, request)
            if lost and told.isdisjoint(lost):
                how = _why(flow, node, place, is_latest=request is latest)
                told.update(lost)
                giver = trace.step_of(parent) if isinstance(parent, Tool) else None
                write = Write(giver.name, request, giver.id) if giver else Write(None, request)
                route = links.absent(write, place, place.consumer)
                route = replace(route, noun="request")
                yield Fate(outcome="absent", how=how, route=route, produced=request, lost=tuple(lost))


def _takes_a_request(node: Step, parent: Node | None) -> bool:
    """Inside a team, an agent may be meant to see only what others made of the request."""
    if node.input_is_prompt:
        return False
    return node.role in ("agent", "container") and (not isinstance(parent, Step) or parent.role == "function")


def _requests(node: Node) -> list[Payload]:
    """The user's and the system's messages among its input, or the one text that an agent was given."""
    given = node.input
    if isinstance(given, str):
        return [given] if isinstance(node, Step) and node.role == "agent" else []
    values = given.values() if isinstance(given, dict) and not is_message(given) else [given]
    listed = (value if is_conversation(value) else [value] for value in values)
    return [each for messages in listed for each in messages if is_message(each) and _role(each) in ("user", "system")]


def _is_instruction(request: Payload) -> bool:
    return is_message(request) and _role(request) == "system"


def _role(message: Payload) -> str:
    return role_of(str(message[0] if isinstance(message, list) else message.get("role") or message.get("type")))


def _missing(flow: Flow, request: Payload) -> list[str]:
    content = request[1] if isinstance(request, list) else request
    texts = flow.telling(texts_of(content))
    if texts and not any(map(flow.was_prompted, texts)):
        return texts
    return ["[media of the request]"] if media_in(content) and not flow.media_prompted else []


def _why(flow: Flow, node: Node, place: Place, *, is_latest: bool) -> AbsentHow:
    """A graph's own code may be all that was meant to read a message. An agent has only its model."""
    around = (place.consumer, *flow.trace.ancestors(place.consumer))
    is_agent = any(isinstance(step, Step) and step.role == "agent" and step.input == node.input for step in around)
    return "request" if is_latest and is_agent else "message_unprompted"
