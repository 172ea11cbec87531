"""A flow revises its draft in a loop, counts its rounds and updates a status that only a person would look at."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["write", "review", "writer", "critic"]
CALLS = 4
EXPECT = []

from crewai import LLM, Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel
from scripted import in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."


def agent(role):
    return Agent(role=role, goal="Keep a house warm.", backstory="Brief and exact.", llm=LLM(model="openai/gpt-4o"))


server = serve(
    in_turn(
        PLAN,
        "Say which size of valve is needed here.",
        "Drain and cool the boiler, fit a 15 mm valve, and sweep the flue before relighting.",
        "Good",
    )
)


class Work(BaseModel):
    draft: str = ""
    remarks: str = ""
    rounds: int = 0
    status: str = ""


class House(Flow[Work]):
    @start("again")
    def write(self):
        self.state.status = "writing the repair plan"
        task = Task(
            description="Plan the repair of {thing}. {draft} {remarks}",
            expected_output="A plan.",
            agent=agent("writer"),
        )
        inputs = {"thing": "the boiler", "draft": self.state.draft, "remarks": self.state.remarks}
        self.state.draft = Crew(agents=[task.agent], tasks=[task]).kickoff(inputs).raw
        self.state.rounds += 1

    @router(write)
    def review(self):
        self.state.status = "waiting for the critic's remarks"
        self.state.remarks = agent("critic").kickoff(f"Criticise: {self.state.draft}").raw
        return "done" if self.state.remarks == "Good" else "again"

    @listen("done")
    def publish(self):
        return self.state.draft


House().kickoff()

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
