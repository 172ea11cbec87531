"""A task with no declared context gets every earlier output, unless it is asynchronous: then it gets none, so the cook never hears of the allergy."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["host", "cook", "printer"]
CALLS = 3
EXPECT = [{"kind": "dropped", "producer": ["host", "guests"], "severity": "note", "lost": "severe sesame allergy"}]

from crewai import LLM, Agent, Crew, Task
from scripted import in_turn, serve, text_of

GUESTS = "Fourteen guests are coming on Friday, and one of them has a severe sesame allergy, so tahini is ruled out."
MENU = "Start with hummus and flatbread, then serve roast aubergine under a tahini dressing."
server = serve(in_turn(GUESTS, MENU, "Friday supper: hummus, flatbread and roast aubergine."))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


def task(name, role, description, **more):
    agent = Agent(role=role, goal="Arrange a supper.", backstory="Brief and exact.", llm=llm)
    return Task(name=name, description=description, expected_output="Two sentences at most.", agent=agent, **more)


tasks = [
    task("guests", "host", "List what the guests need."),
    task("menu", "cook", "Write a menu that suits the guests described above.", async_execution=True),
    task("card", "printer", "Word the menu card."),
]
Crew(agents=[t.agent for t in tasks], tasks=tasks).kickoff()

assert "suits the guests" in text_of(server.requests[1]) and "sesame" not in text_of(server.requests[1])
assert GUESTS in text_of(server.requests[2])  # the ordinary task that follows does get it
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
