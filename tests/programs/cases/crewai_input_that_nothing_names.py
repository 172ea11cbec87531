"""The crew is given a topic, and no task or agent has a `{topic}`."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["planner"]
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "note", "lost": "AI in healthcare"}]

from crewai import LLM, Agent, Crew, Task
from scripted import in_turn, serve, text_of

server = serve(in_turn("Move the cold room first, as it takes two days to chill."))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")
planner = Agent(role="planner", goal="Spot trends.", backstory="Brief and exact.", llm=llm)
task = Task(description="Name the next trend in the given topic.", expected_output="A name.", agent=planner)
Crew(agents=[planner], tasks=[task]).kickoff(inputs={"topic": "AI in healthcare"})
assert "healthcare" not in text_of(server.requests[0])

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
