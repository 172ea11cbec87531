"""A task's output_pydantic has no field for the warning in its agent's reply."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["pricer", "buyer"]
CALLS = 2
EXPECT = [{"kind": "dropped", "producer": ["pricer", "price"], "severity": "loss", "lost": "recalled by the maker"}]

from crewai import LLM, Agent, Crew, Task
from pydantic import BaseModel
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."


def agent(role):
    return Agent(role=role, goal="Keep a house warm.", backstory="Brief and exact.", llm=LLM(model="openai/gpt-4o"))


server = serve(in_turn('{"crowns": 85, "warning": "This valve was recalled by the maker in March."}', "Buy it."))


class Price(BaseModel):
    crowns: int


tasks = [
    Task(
        name="price",
        description="Price the valve.",
        expected_output="A price.",
        agent=agent("pricer"),
        output_pydantic=Price,
    ),
    Task(description="Decide whether to buy.", expected_output="A decision.", agent=agent("buyer")),
]
Crew(agents=[task.agent for task in tasks], tasks=tasks).kickoff()
assert "recalled" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
