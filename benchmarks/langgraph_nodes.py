"""CPU that tracing adds to a LangGraph node, beside OpenInference; and the cost of a long conversation.

    python benchmarks/langgraph_nodes.py [--quick]

Each contender runs in a process of its own, in turns, and its least CPU time over the rounds counts. OpenInference's
spans go through a batch processor and are encoded as OTLP, then thrown away; ours are masked and written to the
journal. Neither side's database is counted.
"""

import argparse
import importlib.util
import json
import operator
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

PEER = "pip install openinference-instrumentation-langchain 'opentelemetry-instrumentation>=0.55b0'"
NODES = 10
TEXT = ("The pump on the north line trips whenever the float switch sticks. " * 31)[:2048]


class State(TypedDict, total=False):
    text: str
    count: int
    log: Annotated[list, operator.add]


def work(state):
    return {"text": state["text"][1:] + state["text"][0], "count": state["count"] + 1, "log": [state["count"]]}


def start(contender, store):
    """Turn tracing on, and return the function that waits for its pending work."""
    if contender == "handoff-trace":
        import handoff_trace

        handoff_trace.init(store)
    elif contender == "OpenInference":
        from openinference.instrumentation.langchain import LangChainInstrumentor
        from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

        class Encoder(SpanExporter):
            def export(self, spans):
                encode_spans(spans).SerializeToString()
                return SpanExportResult.SUCCESS

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(Encoder(), max_queue_size=100_000))
        LangChainInstrumentor().instrument(tracer_provider=provider)
        return provider.force_flush
    return lambda: None


def chain_cost(flush, invocations):
    """CPU seconds for each node of a chain that passes 2 KB along."""
    from langgraph.graph import START, StateGraph

    builder = StateGraph(State).add_sequence([(f"n{number}", work) for number in range(NODES)])
    graph = builder.add_edge(START, "n0").compile()
    graph.invoke({"text": TEXT, "count": 0})
    flush()
    began = time.process_time()
    for _ in range(invocations):
        graph.invoke({"text": TEXT, "count": 0})
    flush()
    return (time.process_time() - began) / invocations / NODES


def conversation_cost(flush, turns):
    """CPU seconds for a checkpointed thread that grows by two messages of 200 characters a turn."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    def reply(state):
        return {"messages": [("ai", f"{len(state['messages'])} {TEXT}"[:200])]}

    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(InMemorySaver())
    began = time.process_time()
    for turn in range(turns):
        graph.invoke({"messages": [("user", f"{turn}? {TEXT}"[:200])]}, {"configurable": {"thread_id": "1"}})
    flush()
    return time.process_time() - began


def measure(contender, workload, size, store):
    command = [sys.executable, __file__, "--child", contender, workload, str(size), str(store)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout)


def check_cost(store):
    """CPU seconds of `check` on the store, which must hold no loss."""
    before = os.times()
    command = [sys.executable, "-m", "handoff_tui", "check", "--json", "--store", store]
    assert json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["findings"] == []
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        contender, workload, size, store = options.child
        cost = chain_cost if workload == "chain" else conversation_cost
        print(cost(start(contender, store), int(size)))
        return
    if not importlib.util.find_spec("openinference"):
        sys.exit(f"The peer is missing: {PEER}")
    rounds, invocations, turns = (2, 60, 100) if options.quick else (5, 200, 500)
    contenders = ("bare", "OpenInference", "handoff-trace")
    with tempfile.TemporaryDirectory() as folder:
        timings = [[measure(c, "chain", invocations, Path(folder, "chain")) for c in contenders] for _ in range(rounds)]
        bare, peer, ours = (min(column) * 1e6 for column in zip(*timings, strict=True))
        print(f"CPU per node: {bare:.0f} µs bare; OpenInference adds {peer - bare:.0f}, we add {ours - bare:.0f}.")
        print(f"Ratio to OpenInference: {(ours - bare) / (peer - bare):.2f} (target 0.70 or less; goal 0.50)")

        stores = [Path(folder, f"conversation-{number}") for number in range(rounds - 1)]
        timings = [[measure(c, "conversation", turns, store) for c in contenders] for store in stores]
        store, (bare, peer, ours) = stores[0], map(min, zip(*timings, strict=True))
        print(f"{turns} turns: {bare:.1f} s bare; OpenInference adds {peer - bare:.1f}, we add {ours - bare:.1f}.")
        print(f"Ratio to OpenInference: {(ours - bare) / (peer - bare):.2f} (target 0.50 or less)")
        seconds = check_cost(store)
        megabytes = sum(file.stat().st_size for file in store.rglob("*") if file.is_file()) / 1e6
        print(f"That is {(ours - bare) / turns * 1e3:.0f} ms a turn and {megabytes:.1f} MB in the store.")
        print(f"`check` on it takes {seconds:.1f} s of CPU.")


if __name__ == "__main__":
    main()
