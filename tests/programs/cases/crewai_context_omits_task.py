"""The last task is told to use the soil and frost reports, but its context lists only the frost task, so the soil report reaches nobody."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["soil analyst", "frost analyst", "planter"]
CALLS = 3
EXPECT = [
    {
        "kind": "dropped",
        "producer": ["soil analyst", "soil"],
        "severity": "either",
        "lost": "lime at 3 tonnes per hectare",
    }
]

from crewai import LLM, Agent, Crew, Task
from scripted import in_turn, serve, text_of

SOIL = "The lower field is acidic at pH 5.1, so spread lime at 3 tonnes per hectare before any pear trees go in."
FROST = "The last hard frost on the lower field usually falls in the second week of April."
server = serve(in_turn(SOIL, FROST, "Plant in late April. No soil report was provided, so no treatment is planned."))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


def task(name, role, description, **more):
    agent = Agent(role=role, goal="Advise an orchard.", backstory="Brief and exact.", llm=llm)
    return Task(name=name, description=description, expected_output="Two sentences at most.", agent=agent, **more)


soil = task("soil", "soil analyst", "Report on the soil of the lower field.")
frost = task("frost", "frost analyst", "Report on frost in the lower field.", context=[])
plan = task("plan", "planter", "Write a planting plan from the soil report and the frost report.", context=[frost])
tasks = [soil, frost, plan]
Crew(agents=[t.agent for t in tasks], tasks=tasks).kickoff()

assert soil.output.raw == SOIL and FROST in text_of(server.requests[2])
assert not any("3 tonnes" in text_of(request) for request in server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
