"""Runs any script or notebook on `any_model`. Its user, its web page and its searches are stand-ins."""

import asyncio
import builtins
import importlib
import inspect
import io
import json
import os
import re
import runpy
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import any_model
import kit
from kit import absent, also_post, embeddings, phrase, prose, seed, serve, turn

_TURNS, _MOST_CALLS = 3, 60
_KEYS = "ANTHROPIC DEEPSEEK GEMINI GOOGLE GROQ GROK OPENROUTER SENDGRID SERPER TAVILY XAI"


def _answer(request, text):
    """A loop that waits for words which the scripted model never says would not end."""
    if len(kit.REQUESTS) >= _MOST_CALLS:
        os._exit(3)
    return any_model.answer(request, text)


def _at_loopback(url, source):
    """Whatever address a program gives its client, the client gets the scripted model's."""

    def redirect(client, address):
        plain = client.__init__
        client.__init__ = lambda self, **given: plain(self, **given | {"base_url": address, "api_key": "scripted"})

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


def _web():
    """Each address that `requests` is given answers as a search does."""
    import requests

    def send(_, request, **__):
        keys = [seed([request.url, str(request.body), n]) for n in range(4)]
        hits = [{"title": phrase(key), "link": f"https://example.com/{key}", "snippet": prose(key, 2)} for key in keys]
        response = requests.Response()
        response.status_code, response.url, response.request = 200, request.url, request
        response.raw = io.BytesIO(json.dumps({"organic": hits}).encode())
        return response

    requests.adapters.HTTPAdapter.send = send


def _typed(prompt=""):
    _, count = key = turn("user")
    if count > _TURNS + 3:
        raise EOFError
    return prose(key, 2) if count <= _TURNS else ("exit", "quit", "q")[count - _TURNS - 1]


def _chat_page(fn, *_, **__):
    """Gradio's `ChatInterface`, with a user who says three things."""

    async def finish(reply):
        return await reply if inspect.isawaitable(reply) else [each async for each in reply][-1]

    def launch(*_, **__):
        history = []
        for _ in range(_TURNS):
            reply = fn(said := prose(turn("visitor"), 2), list(history))
            if inspect.isawaitable(reply) or inspect.isasyncgen(reply):
                reply = asyncio.run(finish(reply))
            reply = list(reply)[-1] if inspect.isgenerator(reply) else reply
            history += [{"role": "user", "content": said}, {"role": "assistant", "content": str(reply)}]

    return MagicMock(launch=launch)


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
    _web()
    absent("gradio", "sendgrid", "sendgrid.helpers", "sendgrid.helpers.mail")
    sys.modules["gradio"].ChatInterface = _chat_page
    os.environ.update({f"{key}_API_KEY": "scripted" for key in _KEYS.split()}, AGNO_TELEMETRY="false")
    builtins.input, time.sleep = _typed, lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.02))
    if re.search(r"(?:from|import) agents\b", source):
        import agents

        # This removes the upload of traces.
        agents.set_trace_processors([])
    sys.argv, sys.path[0] = [str(path)], str(path.parent)
    sys.path.append(str(kit.SRC))
    os.chdir(path.parent)
    try:
        _run_notebook(path) if path.suffix == ".ipynb" else runpy.run_path(str(path), run_name="__main__")
    finally:
        os.chdir(home)
