"""An ordinary task, an asynchronous one that names it as context, and a last one: each earlier output reaches the last task once."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["host", "cook", "printer"]
CALLS = 3
EXPECT = []

from crewai import LLM, Agent, Crew, Task
from scripted import in_turn, serve, text_of

GUESTS = "Fourteen guests are coming on Friday, and one of them has a severe sesame allergy, so tahini is ruled out."
MENU = "Start with olives and flatbread, then serve roast aubergine under a yoghurt dressing."
server = serve(in_turn(GUESTS, MENU, "Friday supper: olives, flatbread and roast aubergine."))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


def task(name, role, description, **more):
    agent = Agent(role=role, goal="Arrange a supper.", backstory="Brief and exact.", llm=llm)
    return Task(name=name, description=description, expected_output="Two sentences at most.", agent=agent, **more)


guests = task("guests", "host", "List what the guests need.")
tasks = [
    guests,
    task("menu", "cook", "Write a menu that suits the guests described above.", async_execution=True, context=[guests]),
    task("card", "printer", "Word the menu card."),
]
Crew(agents=[t.agent for t in tasks], tasks=tasks).kickoff()

assert GUESTS in text_of(server.requests[1])
assert text_of(server.requests[2]).count(GUESTS) == text_of(server.requests[2]).count(MENU) == 1
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
