"""OpenAI's completions of plain text. A reply is a chat completion's, with a text for each message."""

import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers.api import ModelReply, ModelRequest
from handoff_trace.providers.messages import Json, genai_message
from handoff_trace.providers.openai_chat import OpenAIChat


class OpenAICompletions(OpenAIChat):
    name = "openai_completions"
    path = re.compile(r"/completions$")
    history = "prompt"

    def recognises(self, request: ModelRequest) -> bool:
        return bool(request.model and request.body.get("prompt"))

    def message(self, item: Any, default_role: str) -> Json:
        return genai_message({"content": item}, default_role)

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        body = super().compose(reply, model)
        for each in body["choices"]:
            each["text"] = each.pop("message")["content"] or ""
        return body | {"object": "text_completion"}

    def events(self, body: Json) -> Iterator[Json]:
        yield body
