"""OpenManus: the Manus agent, alone or under PlanningFlow. Its browser, crawler, search and sandbox are absent."""

import asyncio
import re
import sys
from pathlib import Path

import scripted
from kit import SRC, absent, phrase, prose, serve
from scripted import call

UNUSED = {
    "browser_use": "Browser",
    "browser_use.browser.context": "BrowserContext",
    "browser_use.dom.service": "DomService",
    "daytona": "Sandbox",
}
CONFIG = """
[llm]
model = "gpt-4o"
base_url = "{url}/v1"
api_key = "dummy"
max_tokens = 4096
temperature = 0.0
[daytona]
daytona_api_key = "dummy"
daytona_server_url = "{url}"
"""


def without_usage_chunk(*given, chat=scripted.ROUTES["/chat/completions"]):
    """OpenAI sends none unless it is asked to, and the app cannot read one."""
    body = chat(*given)
    return re.sub(r'data: [^\n]*"choices": \[\][^\n]*\n\n', "", body) if isinstance(body, str) else body


def main(part):
    notes, ledger, summary = (Path(name).resolve() for name in ("notes.txt", "ledger.txt", "summary.md"))
    notes.write_text(prose("notes", 10))
    ledger.write_text(prose("ledger", 125, per=1))
    summary.unlink(missing_ok=True)
    script = iter(
        [
            call("str_replace_editor", command="view", path=str(notes)),
            call("str_replace_editor", command="view", path=str(ledger)),
            call("terminate", status="success"),
            call("str_replace_editor", command="create", path=str(summary), file_text=prose("summary", 8)),
            call("terminate", status="success"),
        ]
    )

    def answer(request, text):
        tools = [tool["function"]["name"] for tool in request.get("tools", [])]
        if tools == ["planning"]:
            steps = [f"Read the notes and the ledger for {phrase(1)}", f"Write the summary of {phrase(2)}"]
            return "planner", call("planning", command="create", title="Supplier review", steps=steps)
        return ("manus", next(script)) if tools else ("finisher", prose("final", 4))

    scripted.ROUTES["/chat/completions"] = without_usage_chunk
    (SRC / "config/config.toml").write_text(CONFIG.format(url=serve(answer).url))
    absent(*UNUSED, "browser_use.browser", "browser_use.dom", "baidusearch", "baidusearch.baidusearch")
    absent("duckduckgo_search", "googlesearch", "crawl4ai", "PIL")
    for module, name in UNUSED.items():
        setattr(sys.modules[module], name, type(name, (), {}))
    print(asyncio.run(work(part, f"Review our suppliers from {notes} and {ledger}.\n\n{prose('constraints', 3)}")))


async def work(part, request):
    from app.agent.manus import Manus

    if part == "agent":
        return await (await Manus.create()).run(request)
    from app.flow.flow_factory import FlowFactory, FlowType

    return await FlowFactory.create_flow(FlowType.PLANNING, {"manus": Manus()}, plan_id="plan_1").execute(request)
