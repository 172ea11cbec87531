"""A managed agent uses a tool and its whole report is printed into the manager's next prompt."""

NEEDS = "smolagents"
STEPS = ["manager", "archivist"]
CALLS = 4
EXPECT = []

import os

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
from scripted import call, in_turn, serve, text_of
from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

ENTRY = "Canal survey of 1824, six linen-backed sheets, map cabinet 7, drawer C, reading room only."
REPORT = "The 1824 canal survey is in map cabinet 7, drawer C.\nIts six sheets may be seen only in the reading room."
server = serve(
    in_turn(
        "Thought: delegate.\n<code>\nprint(archivist(task='Find the canal survey.'))\n</code>",
        call("catalogue", words="canal survey"),
        call("final_answer", answer=REPORT),
        "Thought: done.\n<code>\nfinal_answer('Cabinet 7, drawer C, for use in the reading room.')\n</code>",
    )
)
model = OpenAIServerModel("gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


@tool
def catalogue(words: str) -> str:
    """Search the catalogue.

    Args:
        words: What to look for.
    """
    return ENTRY


archivist = ToolCallingAgent(
    tools=[catalogue], model=model, name="archivist", description="Finds records.", verbosity_level=-1
)
CodeAgent(tools=[], model=model, name="manager", managed_agents=[archivist], verbosity_level=-1).run(
    "Where is the canal survey?"
)
assert ENTRY in text_of(server.requests[2]) and REPORT in text_of(server.requests[3])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
