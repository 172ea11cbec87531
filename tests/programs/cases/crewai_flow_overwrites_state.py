"""Two steps of a flow save their findings under one key, so the report has only the second."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["inspect_boiler", "inspect_roof", "report"]
CALLS = 3
EXPECT = [
    {
        "kind": "overwritten",
        "producer": ["inspect_boiler", "heating engineer"],
        "severity": "loss",
        "lost": "before the flue is swept",
        "also": ["dropped"],
    }
]

from crewai import LLM, Agent
from crewai.flow.flow import Flow, listen, start
from pydantic import BaseModel
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."


def agent(role):
    return Agent(role=role, goal="Keep a house warm.", backstory="Brief and exact.", llm=LLM(model="openai/gpt-4o"))


server = serve(in_turn(PLAN, "The roof is sound and its gutters are clear.", "Nothing needs doing."))


class Survey(BaseModel):
    findings: str = ""


class House(Flow[Survey]):
    @start()
    def inspect_boiler(self):
        self.state.findings = agent("heating engineer").kickoff("Inspect the boiler.").raw

    @listen(inspect_boiler)
    def inspect_roof(self):
        self.state.findings = agent("roofer").kickoff("Inspect the roof.").raw

    @listen(inspect_roof)
    def report(self):
        return agent("surveyor").kickoff(f"Report on all findings: {self.state.findings}").raw


House().kickoff()
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
