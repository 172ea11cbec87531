"""Tool calls that a model made and that were never run."""

from collections.abc import Iterator

from handoff_trace.analysis.lineage.contents import texts_of
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import has_unknown, holds, is_conversation, is_message
from handoff_trace.model.reply_json import opens_json
from handoff_trace.model.trace import Call, Node, Step, Tool, ToolCall


def unanswered_calls(flow: Flow, links: Links) -> Iterator[Fate]:
    trace = flow.trace
    if any(node.status not in ("ok", "failed") for node in trace.steps) or trace.root.status != "ok":
        return
    ran = {id(asked) for _, asked in flow.requests.values()}
    # A streamed call's tool may start before that call has ended.
    ids = {node.call_id for node in trace.nodes if isinstance(node, Tool)} - {None}
    for call in trace.calls:
        asked = [one for message in call.replies for one in message.tool_calls]
        not_run = [one for one in asked if id(one) not in ran and one.id not in ids]
        open_calls = [one for one in not_run if flow.answer_to(one, call)[1] is None]
        owner = trace.step_of(call) or call
        for one in not_run:
            how: AbsentHow | None = None
            if len(asked) > 1 and _is_second_handover(flow, call, one, asked):
                how = "second_handover"
            elif one in open_calls and len(asked) > 1 and _was_passed_over(flow, call, one, asked, owner):
                how = "call_unanswered"
            elif one in open_calls:
                how = _why_unanswered(flow, call, one, siblings_ran=len(open_calls) < len(asked))
            if how:
                route = links.absent(Write(owner.name, one.arguments, owner.id), None, owner, key=one.name)
                yield Fate(outcome="absent", how=how, route=route, produced=one.arguments, lost=(one.arguments,))


def _is_second_handover(flow: Flow, call: Call, one: ToolCall, asked: list[ToolCall]) -> bool:
    """Whether a sibling handed over to an agent, and this call is spelled alike for another, which never ran."""
    owner = (flow.trace.step_of(call) or call).name
    takers = {flow.words(step.name.casefold()).words for step in flow.trace.steps if step.handed_from == owner}
    names = [flow.words(each.name.casefold()).words for each in (one, *asked)]
    stems = {name.removesuffix(taker) for name in names for taker in takers if name.endswith(f" {taker}")}
    return any(names[0].startswith(stem) and names[0].removeprefix(stem) not in takers for stem in stems)


def _was_passed_over(flow: Flow, call: Call, one: ToolCall, asked: list[ToolCall], owner: Node) -> bool:
    """Whether a sibling's arguments became the reply of a parser or an agent, and this call's went nowhere."""
    made = [flow.trace.by_id.get(span_id) for span_id, reply in flow.reply_before.items() if reply is call]
    results = [node.output for node in made if isinstance(node, Step) and node.role in ("parser", "agent")]
    results = [result for result in results if not is_conversation(result) and not is_message(flow.final(result))]

    def is_taken(each: ToolCall) -> bool:
        values = each.arguments.values() if isinstance(each.arguments, dict) else [each.arguments]
        return bool(values) and all(holds(results, value) for value in values)

    if not one.arguments or is_taken(one) or has_unknown(results) or flow.is_transfer(one.name, [one.arguments], call):
        return False
    return any(map(is_taken, asked)) and not _is_repeated(flow, call, one)


def _why_unanswered(flow: Flow, call: Call, asked: ToolCall, *, siblings_ran: bool) -> AbsentHow | None:
    """A call may also be a way to give a structured reply or to hand over. Then nothing is meant to answer it."""
    later = flow.next_prompt(call)
    owner = flow.trace.step_of(call) or call
    if flow.is_transfer(asked.name, [asked.arguments], call) or _was_parsed(flow, call, asked, owner):
        return None
    # Some frameworks answer in a user's message, which names the call.
    named = asked.id is not None and len(asked.id) > 4 and flow.prompted.holds(flow.words(asked.id).words)
    if later and (later.is_unsure or named or _is_repeated(flow, call, asked)):
        return None
    malformed = isinstance(asked.arguments, str) and opens_json(asked.arguments)
    if malformed or (siblings_ran and later) or (owner.name, asked.name) in flow.tools_run:
        return "call_unanswered"
    if asked.name in flow.tools_answered:
        return "call_unseen"
    has_news = bool(flow.telling(asked.arguments))
    return "call_unseen" if has_news and not later and flow.ends_on_a_call() else None


def _was_parsed(flow: Flow, call: Call, asked: ToolCall, owner: Node) -> bool:
    """Whether its arguments went on as data."""
    nearby = [node for node in flow.trace.work_in(owner) if isinstance(node, Step) and node.role == "parser"]
    if any(node.start_ns >= call.start_ns for node in nearby):
        return True
    texts = texts_of(asked.arguments)
    passed = flow.search(texts_of(owner.output))
    return isinstance(asked.arguments, dict) and any(passed.holds(flow.words(text).words) for text in texts)


def _is_repeated(flow: Flow, call: Call, asked: ToolCall) -> bool:
    """Whether the model was asked again, and made the call again in its place."""
    for later in flow.trace.calls:
        if later.start_ns > call.start_ns and later.messages[: len(call.messages)] == call.messages:
            again = [one for message in later.replies for one in message.tool_calls if one.name == asked.name]
            kept = any(asked in message.tool_calls for message in later.messages[len(call.messages) :])
            return any(one.arguments == asked.arguments or not kept for one in again)
    return False
