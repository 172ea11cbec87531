"""agentic-patterns on Groq's client: a crew of three, one with a tool, and then its reflection loop."""

import json
import os

from kit import phrase, prose, report, role_in, serve, turn

SIGNS = {
    "critic": "generating critique",
    "generator": "Generate the best content",
    **{name: f"You are the team's {name}" for name in ("researcher", "economist", "writer")},
}


def search(query: str) -> str:
    """Search the archive."""
    return prose(query, 8)


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "researcher" and number < 3:
        calls = [{"name": "search", "arguments": {"query": phrase([key, n])}, "id": n} for n in range(3 - number)]
        tags = "".join(f"\n<tool_call>{json.dumps(each)}</tool_call>" for each in calls)
        return role, f"<thought>{prose(key, 2)}</thought>{tags}"
    if role == "researcher":
        return role, f"<response>{prose(key, 8)}</response>"
    if role == "critic":
        return role, "<OK>" if number == 3 else prose(key, 4, per=1)
    return role, report(key, 2)


def main():
    os.environ.update(GROQ_BASE_URL=serve(answer).url, GROQ_API_KEY="scripted")
    from agentic_patterns.multiagent_pattern.agent import Agent
    from agentic_patterns.multiagent_pattern.crew import Crew
    from agentic_patterns.reflection_pattern.reflection_agent import ReflectionAgent
    from agentic_patterns.tool_pattern.tool import tool

    with Crew() as crew:
        researcher, economist, writer = (
            Agent(name, f"{SIGNS[name]}.", prose([name, "task"], 3), "A short report.", tools)
            for name, tools in {"researcher": [tool(search)], "economist": [], "writer": []}.items()
        )
        writer.add_dependency([researcher, economist])
    crew.run()
    print(ReflectionAgent().run(f"Write a briefing. {prose('request', 3)}"))
