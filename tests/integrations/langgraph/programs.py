"""Building small real graphs, and tracing them."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph

import handoff_trace as ht
from handoff_trace import integrations
from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.model.findings import Analysis
from handoff_trace.model.trace import Tool
from handoff_trace.record.recorder import recorder_for
from handoff_trace.store.location import store_folder

EXAMPLE = Path(__file__).parents[3] / "examples" / "langgraph_release.py"
THREAD = {"configurable": {"thread_id": "1"}}
TEXT = (
    "Drain the boiler before touching the valve. Replace the perished washer on the return pipe. "
    "Refill to one bar, bleed the top radiator, and never relight while there is a smell of gas."
)


def schema(name="State", /, **fields):
    return TypedDict(name, fields, total=False)


def wire(state, *stages, **options):
    """A builder whose stages, each a dict of nodes by name, run one after another; those of one stage in parallel."""
    builder, previous = StateGraph(state, **options), [START]
    for stage in stages:
        for name, node in stage.items():
            builder.add_node(name, returns(node) if isinstance(node, dict) else node)
            builder.add_edge(previous if len(previous) > 1 else previous[0], name)
        previous = list(stage)
    return builder


def chain(state, /, **nodes):
    """A compiled graph of nodes in sequence. A dict stands for a node that returns it and reads nothing."""
    return wire(state, *({name: node} for name, node in nodes.items())).compile()


def fan(state, writers, **after):
    return wire(state, writers, *({name: node} for name, node in after.items())).compile()


def returns(update):
    return lambda state: dict(update)


def reads(key, into="out"):
    return lambda state: {into: repr(state.get(key))}


def looks(*keys):
    """A node that reads the keys and writes nothing."""
    return lambda state: [state.get(key) for key in keys] and None


async def drain(stream):
    return [chunk async for chunk in stream]


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def asking(*calls):
    """A model's message that calls tools, each given as its name and arguments."""
    return AIMessage("", tool_calls=[{"name": name, "args": a, "id": f"call-{n}"} for n, (name, a) in enumerate(calls)])


def tool_script(*calls):
    return ScriptedModel(responses=[asking(*calls), AIMessage("Sail at two.")])


@dataclass
class Traced:
    result: Any
    analyses: list[Analysis]

    @property
    def findings(self):
        return [finding for analysis in self.analyses for finding in analysis.findings]

    @property
    def losses(self):
        return {(f.kind, f.key, f.producer, f.consumer) for f in self.findings if f.is_loss}

    @property
    def notes(self):
        return {(f.kind, f.key, f.producer, f.consumer) for f in self.findings if not f.is_loss}

    @property
    def steps(self):
        return [step for analysis in self.analyses for step in analysis.trace.steps]

    @property
    def tools(self):
        return [node for analysis in self.analyses for node in analysis.trace.nodes if isinstance(node, Tool)]

    def step(self, name):
        return next(step for step in self.steps if step.name == name)


def record(program):
    """The program's result, or the exception that it raised, and the spans that ended."""
    integrations.install()
    spans, listeners = [], recorder_for(store_folder(None)).listeners
    listeners.append(spans.append)
    try:
        with ht.run("test"):
            return program(), spans
    except Exception as error:
        return error, spans
    finally:
        listeners.remove(spans.append)


def trace(program, input=None, *, raises=()):
    """Trace a function, or one invocation of a graph."""
    run = (lambda: program.invoke(input or {})) if hasattr(program, "invoke") else program
    result, spans = record(run)
    if isinstance(result, Exception) and not isinstance(result, raises):
        raise result
    inside = sorted((span for span in spans if span.attributes["handoff.kind"] != "run"), key=lambda s: s.trace_id)
    traces = [read_trace(list(group)) for _, group in groupby(inside, key=lambda span: span.trace_id)]
    traces.sort(key=lambda found: found.root.start_ns)
    return Traced(result, [analyse(each, earlier=_turns_before(each, traces)) for each in traces])


def _turns_before(turn, traces):
    same = [each for each in traces if turn.conversation and each.conversation == turn.conversation]
    return [each for each in same if each.root.start_ns < turn.root.start_ns]
