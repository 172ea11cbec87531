"""Runs any script or notebook on `any_model`, in `any_world`."""

import importlib
import json
import os
import random
import re
import runpy
import sys
import time
from pathlib import Path

import any_model
import any_world
import kit
from kit import also_post, embeddings, redirect, serve

_MOST_CALLS = 100
_KEYS = "ANTHROPIC DEEPSEEK GEMINI GOOGLE GROQ GROK OPENROUTER NEBIUS SENDGRID SERPER TAVILY XAI"
_MODELS = "FOUNDRY_MODEL FOUNDRY_PROJECT_ENDPOINT OPENAI_CHAT_MODEL_ID OPENAI_MODEL"


def _answer(request, text):
    """A loop that waits for words which the scripted model never says would not end."""
    if len(kit.REQUESTS) >= _MOST_CALLS:
        os._exit(3)
    return any_model.answer(request, text)


def _at_loopback(url, source):
    for name, address in {"OpenAI": f"{url}/v1", "Anthropic": url, "Groq": url}.items():
        if name == "OpenAI" or re.search(rf"(?:from|import) \S*{name.lower()}", source):
            for kind in (name, f"Async{name}"):
                redirect(getattr(importlib.import_module(name.lower()), kind), address)


def source_of(path):
    """A notebook's code or a script, with the modules beside it that it names."""
    own = "\n".join(_cells(path)) if path.suffix == ".ipynb" else path.read_text(errors="replace")
    beside = (each for each in path.parent.glob("*.py") if each.stem in own or path.name == "main.py")
    return "\n".join([own, *(each.read_text(errors="replace") for each in beside)])


def _cells(notebook):
    """No shell command or magic is run."""
    cells = (
        "".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"] if cell["cell_type"] == "code"
    )
    return [re.sub(r"(?m)^([ \t]*)[!%].*", r"\1pass", cell) for cell in cells if not cell.startswith("%%")]


def _run_notebook(path):
    """As a user would, it goes on after a cell that fails."""
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance(colors="nocolor")
    for cell in _cells(path):
        shell.run_cell(cell, store_history=True)


def main(name):
    server = serve(_answer)
    also_post(server, "/embeddings", embeddings)
    path, home = kit.SRC / name, Path.cwd()
    _at_loopback(server.url, source := source_of(path))
    os.environ.update({f"{key}_API_KEY": "scripted" for key in _KEYS.split()}, AGNO_TELEMETRY="false")
    os.environ.update(dict.fromkeys(_MODELS.split(), "gpt-4o"))
    time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.02))
    if re.search(r"(?:from|import) agents\b", source):
        import agents

        # This removes the upload of traces.
        agents.set_trace_processors([])
    sys.argv, sys.path[0] = [str(path)], str(path.parent)
    sys.path.append(str(kit.SRC))
    any_world.install(source)
    os.chdir(path.parent)
    random.seed(0)
    try:
        _run_notebook(path) if path.suffix == ".ipynb" else runpy.run_path(str(path), run_name="__main__")
    finally:
        os.chdir(home)
