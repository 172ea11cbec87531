"""The model's own code keeps a log in a variable, and prints only its head and one line."""

import offline  # noqa: F401

NEEDS = "smolagents"
STEPS = ["engineer"]
CALLS = 3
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
        code("log = read_log()\nprint(log[:120])"),
        code("print([line for line in read_log().splitlines() if 'steady' not in line])"),
        code("final_answer('It overheated in hour 20.')"),
    )
)
CodeAgent([read_log], OpenAIServerModel("gpt-4o"), name="engineer", verbosity_level=-1).run("Did the pump fail?")

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
