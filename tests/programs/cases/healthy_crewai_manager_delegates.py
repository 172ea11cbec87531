"""A manager delegates, and reads its coworker's whole answer."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["Crew Manager", "fitter"]
CALLS = 3
EXPECT = []

from crewai import LLM, Agent, Crew, Process, Task
from scripted import call, in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."


def agent(role):
    return Agent(role=role, goal="Keep a house warm.", backstory="Brief and exact.", llm=LLM(model="openai/gpt-4o"))


server = serve(
    in_turn(
        call(
            "delegate_work_to_coworker",
            task="Plan the repair of the boiler.",
            context="It leaks at the valve.",
            coworker="fitter",
        ),
        PLAN,
        "The fitter has a plan.",
    )
)
task = Task(description="Get the boiler repaired.", expected_output="A line.")
Crew(
    agents=[agent("fitter")], tasks=[task], process=Process.hierarchical, manager_llm=LLM(model="openai/gpt-4o")
).kickoff()

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
