"""The code that docs/opentelemetry.md shows, run as it stands before a program that cuts a plan."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

from handoff_trace.otlp.receiver import Receiver

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent.parent
RECIPES = {
    "LangGraph": ("graphs", "head", ["openinference-instrumentation-langchain", "langgraph", "langchain-openai"]),
    "OpenAI Agents": ("openai_agents", "head@chat", ["openinference-instrumentation-openai-agents", "openai-agents"]),
    "pydantic-ai": ("pydantic_agents", "head", ["pydantic-ai-slim", "openai"]),
}
PROGRAM = """
from tests.dialects.recording.{module} import PROGRAMS
from tests.dialects.recording.scripted_server import ScriptedServer

with ScriptedServer() as server:
    PROGRAMS[{name!r}](server)
"""
# The program must not start unless the recipe has replaced the SDK's upload.
NO_UPLOAD = """
from agents.tracing import get_trace_provider

(processor,) = get_trace_provider()._multi_processor._processors
assert type(processor).__module__.startswith("openinference")
"""


@pytest.mark.parametrize("framework", RECIPES)
def test_the_recipe_delivers_spans_in_which_the_cut_is_found(framework, store, cli):
    module, name, packages = RECIPES[framework]
    if missing := set(packages) - {package.name.lower().replace("_", "-") for package in distributions()}:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs: pip install {' '.join(sorted(missing))}")
    page = (ROOT / "docs" / "opentelemetry.md").read_text(encoding="utf-8")
    headings = "## Spans from your own instrumentation", f"### {framework}"
    recipe = "".join(re.search(rf"{heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1] for heading in headings)
    code = recipe + (NO_UPLOAD if module == "openai_agents" else "") + PROGRAM.format(module=module, name=name)
    with Receiver(store.folder, port=0) as receiver:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "LANGSMITH_TRACING": "false"}
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=os.environ | settings, check=True)
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    assert [(f["kind"], f["severity"], f["producer"], f["consumer"], f["seen_chars"]) for f in findings] == [
        ("truncated", "loss", "planner", "executor", 70)
    ]
