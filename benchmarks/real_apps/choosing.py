"""Choose the example programs that run on the scripted model: `choosing.py SOURCES MOST`, with their Python.

Nothing is traced here. The libraries are imported once, and each trial is a fork. It prints the choice as JSON.
"""

import importlib.util
import json
import os
import re
import shutil
import sys
import zlib
from pathlib import Path

import drive_example
import kit
from planting import in_a_fork

PRELOADED = "openai anthropic agents langchain_openai langchain.agents langgraph.prebuilt IPython pypdf requests"
PRELOADED += " agno.agent agno.team agno.workflow agno.models.openai autogen_agentchat.agents pydantic_ai"
PRELOADED += " haystack.components.agents llama_index.core.agent llama_index.llms.openai instructor camel.societies"
PRELOADED += " camel.toolkits langroid semantic_kernel.agents semantic_kernel.connectors.ai.open_ai agent_framework"
# A program that may start others, remove folders, run a model's code or seek a cloud's credentials is never tried.
ACTS = re.compile(
    r"subprocess|os\.system|rmtree|(?<!def )\b(?:exec|eval)\(|REPL|MCP|mcp|Shell|[Cc]ode_?[Ee]xec|playwright|smtplib"
    r"|Interpreter|Terminal|boto3|(?i:bedrock|vertex)"
)
LEAST_CALLS, SECONDS = 3, 8


def calls_of(sources: Path, path: Path) -> int:
    """How many model calls it makes. None count if it fails, or if a notebook's cells fail more than twice."""

    def run() -> None:
        drive_example.main(str(path.relative_to(sources)))
        kit.save_log(os.getpid())

    shutil.rmtree(kit.SRC, ignore_errors=True)
    shutil.copytree(sources, kit.SRC)
    (log := Path("served.json")).unlink(missing_ok=True)
    in_a_fork(run, SECONDS)
    failures = Path("output.txt").read_text(errors="replace").count("Traceback (most recent call last)")
    return len(json.loads(log.read_text())["requests"]) if log.exists() and failures < 3 else 0


def may_be_a_program(path: Path) -> bool:
    try:
        source = drive_example.source_of(path)
    except (ValueError, KeyError):
        return False
    return not ACTS.search(source) and (
        path.suffix == ".ipynb" or bool(re.search(r"(?m)^\S.*\(.*\)$|__main__", source))
    )


def main() -> None:
    sources, most, chosen = Path(sys.argv[1]), int(sys.argv[2]), []
    for name in PRELOADED.split():
        if importlib.util.find_spec(name.partition(".")[0]):
            __import__(name)
    paths = (path for path in sources.rglob("*") if path.suffix in (".py", ".ipynb") and may_be_a_program(path))
    for path in sorted(paths, key=lambda path: zlib.crc32(bytes(path.relative_to(sources)))):
        if len(chosen) < most and calls_of(sources, path) >= LEAST_CALLS:
            chosen.append(str(path.relative_to(sources)))
    shutil.rmtree(kit.SRC)
    print(json.dumps(chosen, indent=1))


if __name__ == "__main__":
    main()
