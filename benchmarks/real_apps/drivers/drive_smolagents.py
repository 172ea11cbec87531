"""smolagents' own team: a code agent plans, asks a tool-calling researcher twice, and answers. Search is a stub."""

from kit import phrase, prose, report, role_in, serve, turn
from scripted import call

SIGNS = {"planner": "world expert at analyzing", "manager": "using code blobs", "researcher": ""}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "planner":
        steps = "\n".join(f"{n}. Look into {phrase([key, n])}." for n in (1, 2, 3))
        return role, f"## 1. Facts survey\n{prose(key, 4)}\n\n## 2. Plan\n{steps}\n"
    if role == "manager":
        action = "print(researcher(task={!r}))" if number < 3 else "final_answer({!r})"
        return role, f"Thought: {prose(key, 2)}\n<code>\n{action.format(prose([key, 'task'], 3))}\n</code>"
    steps = (
        call("web_search", query=phrase(key)),
        call("visit_webpage", url=f"https://example.com/{number}"),
        call("final_answer", answer=f"### 1. Task outcome\n{prose(key, 2)}\n\n### 2. Details\n{prose([key, 2], 6)}"),
    )
    return role, steps[(number - 1) % 3]


def main():
    serve(answer)
    from smolagents import CodeAgent, OpenAIModel, Tool, ToolCallingAgent

    class Search(Tool):
        name, description, output_type = "web_search", "Searches the web.", "string"
        inputs = {"query": {"type": "string", "description": "What to look for."}}  # noqa: RUF012

        def forward(self, query):
            key = turn("search")
            return "\n\n".join(f"[{phrase([key, n])}](https://example.com/{n})\n{prose([key, n], 2)}" for n in range(4))

    class Visit(Tool):
        name, description, output_type = "visit_webpage", "Reads a page.", "string"
        inputs = {"url": {"type": "string", "description": "Its address."}}  # noqa: RUF012

        def forward(self, url):
            return report(url, 2)

    model = OpenAIModel("gpt-4o")
    researcher = ToolCallingAgent([Search(), Visit()], model, name="researcher", description="Searches the web.")
    manager = CodeAgent([], model, managed_agents=[researcher], planning_interval=2, max_steps=5)
    print(manager.run(f"{prose('user', 3)} What explains {phrase('user')}?"))
