"""A tool's result is used by the model's code alone, which computes the answer; a plan comes first."""

import offline  # noqa: F401

NEEDS = "smolagents"
STEPS = ["engineer"]
CALLS = 2
EXPECT = []

from scripted import in_turn, serve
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


server = serve(
    in_turn(
        "1. Read the log of the pump.\n2. Count the steady hours in it.",
        code("final_answer(read_log().count('steady'))"),
    )
)
CodeAgent([read_log], OpenAIServerModel("gpt-4o"), name="engineer", planning_interval=3, verbosity_level=-1).run(
    "How many hours were steady?"
)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
