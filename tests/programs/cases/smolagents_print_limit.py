"""max_print_outputs_length cuts the middle out of a printed log."""

import offline  # noqa: F401

NEEDS = "smolagents"
STEPS = ["engineer"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "read_log", "severity": "loss", "lost": "bearing overheated"}]

from scripted import in_turn, serve, text_of
from smolagents import CodeAgent, OpenAIServerModel, tool


def code(text):
    return f"Thought: go on.\n<code>\n{text}\n</code>"


@tool
def read_log() -> str:
    """Return the pump's log."""
    return "\n".join(
        f"Hour {n}: " + ("the bearing overheated" if n == 20 else f"pressure steady at {n + 40} units")
        for n in range(40)
    )


server = serve(in_turn(code("print(read_log())"), code("final_answer('All steady.')")))
CodeAgent(
    [read_log], OpenAIServerModel("gpt-4o"), name="engineer", max_print_outputs_length=300, verbosity_level=-1
).run("Did the pump fail?")
assert "overheated" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
