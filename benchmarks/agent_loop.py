"""CPU that tracing adds to an agent's loop of 300 tool calls, beside OpenInference; and what `exec` and `check` take.

    python benchmarks/agent_loop.py [--quick]

The agent is a LangGraph graph around a scripted model. Each tool result is 4 KB, so the conversation grows to 1.2 MB.
The contenders are set up as in langgraph_nodes.py, each in a process of its own, and the least of the rounds counts.
"""

import argparse
import importlib.util
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from langgraph_nodes import PEER, start
from measuring import COMMAND, bytes_in, cost_of, report

CONTENDERS = ("bare", "OpenInference", "handoff-trace")


def agent(calls, field):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 9))) for _ in range(5000)]

    def text(chars):
        # A slice to the exact length would be a loss.
        return " ".join(rng.choices(words, k=round(chars / 6.5)))

    @tool
    def search(query: str) -> str:
        """Search."""
        return json.dumps({"results": text(4000), field: rng.randbytes(16).hex()})

    asks = [{"name": "search", "args": {"query": text(40)}, "id": f"call-{number}"} for number in range(calls)]
    model = GenericFakeChatModel(messages=iter([*(AIMessage("", tool_calls=[ask]) for ask in asks), text(300)]))
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([search]))
    graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    return graph.compile()


def loop_cost(contender, calls, field, store):
    flush = start(contender, store)
    graph = agent(int(calls), field)
    began = time.process_time()
    graph.invoke({"messages": [("user", "Find out why the pump trips.")]}, {"recursion_limit": 10_000})
    flush()
    return time.process_time() - began


def child(contender, calls, field, store):
    return [sys.executable, __file__, "--child", contender, str(calls), field, str(store)]


def least(rounds, commands):
    """They take turns, so that a busy moment hits all alike."""
    runs = [[subprocess.run(each, capture_output=True, check=True) for each in commands] for _ in range(rounds)]
    return [min(float(run.stdout) for run in column) for column in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(loop_cost(*options.child))
        return
    if not importlib.util.find_spec("openinference"):
        sys.exit(f"The peer is missing: {PEER}")
    rounds, calls = (1, 60) if options.quick else (2, 300)
    with tempfile.TemporaryDirectory() as folder:
        commands = [child(contender, calls, "page", Path(folder, "loop")) for contender in CONTENDERS]
        commands.append(child("handoff-trace", calls, "next_page_token", Path(folder, "loop")))
        bare, peer, ours, masking = least(rounds, commands)
        ratio = (ours - bare) / (peer - bare)
        report(
            f"CPU added to {calls} calls ({bare:.1f} s bare)", f"{ours - bare:.1f} s; OpenInference {peer - bare:.1f} s"
        )
        report("  as a share of OpenInference's", f"{ratio:.2f}", "0.25", ratio <= 0.25)
        times = (masking - bare) / (ours - bare)
        report(
            "  with a secret to mask in every result",
            f"{masking - bare:.1f} s, {times:.2f}× that",
            "1.5×",
            times <= 1.5,
        )

        costs = []
        for number in range(3 * rounds):
            program = child("bare", calls, "page", store := Path(folder, f"exec-{number}"))
            commands = [
                program,
                [COMMAND, "exec", "--store", store, "--", *program],
                [COMMAND, "check", "--store", store],
            ]
            costs.append([cost_of(*each) for each in commands])
        alone, traced, checked = (min(column, key=lambda cost: cost.cpu_seconds) for column in zip(*costs, strict=True))
        for name, cost, most in (("exec", traced, 2.5), ("check", checked, 1)):
            times = cost.cpu_seconds / alone.cpu_seconds
            figure = f"{times:.2f}× the bare program's CPU, {cost.peak_mib:.0f} MiB"
            report(f"`{name}`", figure, f"{most}×, 300 MB", times <= most and cost.peak_mib * 2**20 <= 300e6)
        report("The store", f"{bytes_in(store) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
