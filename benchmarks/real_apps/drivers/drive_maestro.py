"""Maestro on Anthropic's client: three sub-tasks with a file and a search each, then the refiner. Tavily is a stub."""

import importlib
import io
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from kit import phrase, prose, report, serve, stub, turn


def answer(request, text):
    if "system" in request:
        return "sub-agent", prose(turn("sub-agent"), 8)
    if "Please review and refine" in text:
        return "refiner", f"Project Name: plant\n\n{report('final', 3)}"
    role, number = key = turn("orchestrator")
    if number > 3:
        return role, "The task is complete: every part of the objective is covered."
    return role, f"{prose(key, 6)}\n\n{json.dumps({'search_query': phrase(key)})}"


def main():
    os.environ["ANTHROPIC_BASE_URL"] = serve(answer).url
    stub("tavily", TavilyClient=lambda api_key: SimpleNamespace(qna_search=lambda query: prose(query, 3)))
    Path("notes.txt").write_text(prose("notes", 8))
    sys.stdin = io.StringIO(f"Plan a battery plant. {prose('request', 3)}\ny\nnotes.txt\ny\n")
    importlib.import_module("maestro")
