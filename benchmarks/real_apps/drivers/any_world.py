"""Stand-ins for all that is around an example program: its user, its web page, the web, and packages that it lacks."""

import asyncio
import builtins
import importlib.util
import inspect
import io
import json
import re
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

from kit import absent, phrase, prose, seed, stub, turn

_TURNS = 3


def install(source):
    names = {*re.findall(r"(?m)^\s*(?:from|import) ([a-zA-Z][\w.]*)", source), "gradio", "streamlit", "fitz"}
    lacking = [name.split(".") for name in names if not importlib.util.find_spec(name.partition(".")[0])]
    absent(*(".".join(parts[: n + 1]) for parts in lacking for n in range(len(parts))))
    sys.modules["gradio"].ChatInterface = _chat_page
    sys.modules["fitz"].open = _Pdf
    _form(sys.modules["streamlit"])
    _web()
    _without_azure(source)
    builtins.input = _typed


def _without_azure(source):
    """Microsoft's samples get the OpenAI client of their library, and nothing looks for credentials."""
    absent("azure.identity", "azure.identity.aio")
    if "semantic_kernel" in source:
        from semantic_kernel.connectors.ai import open_ai

        def client(service_id=None, **_):
            return open_ai.OpenAIChatCompletion("gpt-4o", service_id)

        open_ai.AzureChatCompletion = client
    if "agent_framework" in source:
        from agent_framework.openai import OpenAIChatClient

        stub("agent_framework.foundry", FoundryChatClient=lambda **_: OpenAIChatClient("gpt-4o"))


class _Pdf(list):
    """PyMuPDF's document. Every one has the same four pages."""

    page_count = 4

    def __init__(self, *_, **__):
        super().__init__(SimpleNamespace(get_text=lambda *_, n=n: prose(["page", n], 16)) for n in range(4))


class _State(dict):
    __getattr__, __setattr__ = dict.get, dict.__setitem__


def _form(page):
    """Streamlit's page, on which a user has filled in every field and pressed every button."""

    def several(shape, **_):
        return [page] * (shape if isinstance(shape, int) else len(shape))

    page.sidebar, page.session_state, page.columns, page.tabs = page, _State(), several, several
    page.text_input = page.text_area = page.chat_input = lambda label="", *_, **__: prose(label, 1)
    page.selectbox = page.radio = page.select_slider = lambda label, options, *_, **__: next(iter(options))
    page.multiselect = lambda label, options, *_, **__: list(options)[:2]
    page.slider = page.number_input = lambda label, *numbers, **given: given.get("value", (3, *numbers)[-1])
    page.cache_resource = page.cache_data = lambda function=None, **_: function or (lambda function: function)
    page.file_uploader = lambda *_, **__: None
    page.__enter__, page.__exit__ = lambda _: page, lambda *_: False


def _web():
    """Each address that `requests` is given answers as a search does, or with a page."""
    import requests

    def send(_, request, **__):
        keys = [seed([request.url, str(request.body), n]) for n in range(4)]
        hits = [{"title": phrase(key), "link": f"https://example.com/{key}", "snippet": prose(key, 2)} for key in keys]
        response = requests.Response()
        response.status_code, response.url, response.request = 200, request.url, request
        page = f"<title>{phrase(keys)}</title><body><p>{prose(keys, 80)}</p><a href='/about'>About</a></body>"
        is_api = request.method != "GET" or "api" in request.url
        response.raw = io.BytesIO((json.dumps({"organic": hits}) if is_api else page).encode())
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
