"""Together's mixture of agents in three layers. OpenAI's client stands in for Together's, which has the same form."""

import importlib
import re

import scripted
from kit import prose, serve, stub


def answer(request, text):
    role = "aggregator" if request.get("stream") else "second layer" if len(request["messages"]) > 1 else "first layer"
    return role, prose([role, request["model"]], 6)


def without_usage(*given, plain=scripted.ROUTES["/chat/completions"]):
    """Each piece of Together's streams has a choice."""
    body = plain(*given)
    return re.sub(r'data: .*"choices": \[\].*\n\n', "", body) if isinstance(body, str) else body


def main():
    serve(answer)
    scripted.ROUTES["/chat/completions"] = without_usage
    import openai

    stub("together", Together=openai.OpenAI, AsyncTogether=openai.AsyncOpenAI)
    importlib.import_module("advanced-moa")
