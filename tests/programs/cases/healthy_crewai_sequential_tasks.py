"""Three tasks run in order with a tool and the default context, so each sees all earlier results whole."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["stock keeper", "baker", "sign writer"]
CALLS = 4
EXPECT = []

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from scripted import call, in_turn, serve, text_of

SHELF = "rye flour: 18 kg; caraway: 400 g; starter: 3 kg, fed this morning"
STOCK = "There are 18 kg of rye flour, 400 g of caraway and 3 kg of freshly fed starter."
BAKE = "Bake thirty caraway rye loaves, mixed tonight and in the oven by five."
server = serve(
    in_turn(call("read_shelf", shelf="dry store"), STOCK, BAKE, "Fresh today: caraway rye, thirty loaves only.")
)
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


@tool("read_shelf")
def read_shelf(shelf: str) -> str:
    """List what is on a shelf."""
    return SHELF


def task(role, description, tools=()):
    agent = Agent(role=role, goal="Run a bakery.", backstory="Brief and exact.", llm=llm, tools=list(tools))
    return Task(description=description, expected_output="One sentence.", agent=agent)


tasks = [
    task("stock keeper", "Say what is in the dry store.", [read_shelf]),
    task("baker", "Plan the morning bake."),
    task("sign writer", "Write the window sign."),
]
Crew(agents=[t.agent for t in tasks], tasks=tasks).kickoff()

assert SHELF in text_of(server.requests[1])
assert STOCK in text_of(server.requests[3]) and BAKE in text_of(server.requests[3])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
