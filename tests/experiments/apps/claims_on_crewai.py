"""The last task's context leaves out the assessment."""

import json
import os
import tempfile
from pathlib import Path

os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_DISABLE_VERSION_CHECK="true",
    ANONYMIZED_TELEMETRY="False",
    CREWAI_TESTING="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    CREWAI_STORAGE_DIR=tempfile.mkdtemp(),
)
from claims import server
from crewai import LLM, Agent, Crew, Task

llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


def task(role, description, **more):
    agent = Agent(role=role, goal="Settle claims.", backstory="Brief and exact.", llm=llm)
    return Task(name=role, description=description, expected_output="Two sentences at most.", agent=agent, **more)


assessing = task("assessor", "Assess this: {claim}")
checking = task("clerk", "Check the premiums for this: {claim}", context=[])
tasks = [assessing, checking, task("decider", "Decide this: {claim}", context=[checking])]
crew = Crew(agents=[each.agent for each in tasks], tasks=tasks)
for line in Path("claims.jsonl").read_text().splitlines():
    print(crew.kickoff(inputs={"claim": json.loads(line)["input"]}))
