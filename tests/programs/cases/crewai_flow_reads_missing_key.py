"""A step asks the flow's state for a key that was saved under another name."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["plan", "repair"]
CALLS = 2
EXPECT = [{"kind": "dropped", "severity": "loss", "lost": ""}]

from crewai import LLM, Agent
from crewai.flow.flow import Flow, listen, start
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."


def agent(role):
    return Agent(role=role, goal="Keep a house warm.", backstory="Brief and exact.", llm=LLM(model="openai/gpt-4o"))


server = serve(in_turn(PLAN, "I have no plan."))


class House(Flow):
    @start()
    def plan(self):
        self.state["plan"] = LLM(model="openai/gpt-4o").call("Plan the boiler's repair.")

    @listen(plan)
    def repair(self):
        return LLM(model="openai/gpt-4o").call(f"Follow this: {self.state.get('repair_plan', '')}")


House().kickoff()
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
