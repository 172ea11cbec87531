"""Sending a planned call."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handoff_runners.errors import ModelMissing
from handoff_runners.models.ollama import TIMEOUT_S, Ollama
from handoff_runners.models.openai_compatible import OpenAICompatible, configured_url
from handoff_runners.models.source import Place, Reply, essentials
from handoff_runners.recall.plan import Recall
from handoff_runners.recall.requests import ollama_request, openai_request, temperature_of
from handoff_trace.errors import InputError
from handoff_trace.model.trace import Message


@dataclass(frozen=True, slots=True)
class Recalled:
    """The replies to the recorded prompt and to the restored one. A tool call is shown, never run."""

    before: str
    after: str
    model: str
    # What else might explain a difference.
    caveats: tuple[str, ...] = ()


def send_recall(
    recall: Recall, model: str | None = None, *, options: Mapping[str, Any] | None = None, timeout: float = TIMEOUT_S
) -> Recalled:
    """With another model than the recorded one, both prompts are sent, so that only the text differs."""
    model = model or recall.model
    if not model:
        raise InputError("The trace does not say which model was called. Name one with --model.")
    if options and not recall.on_ollama:
        raise InputError(f"--option is for Ollama, and this call goes to {recall.server}. Leave it out.")

    def send(messages: Sequence[Message]) -> Reply:
        if not recall.on_ollama:
            server = OpenAICompatible(configured_url(recall.call.provider) or recall.server, timeout)
            return server.answer(openai_request(recall.request, messages, model))
        try:
            return Ollama(timeout).answer(ollama_request(recall.request, messages, model, options or {}), Place("", ""))
        except ModelMissing as error:
            raise ModelMissing(f"{error} For an OpenAI-compatible server, set OPENAI_BASE_URL.") from None

    after, caveats = send(recall.messages), []
    if model != recall.model or not recall.call.replies or _changes_replies(options or {}):
        first = send(recall.call.messages)
        before = _shown(first.text, [(call.name, call.arguments) for call in first.tool_calls])
        caveats.append(f"Both replies are new, from {model}.")
    else:
        before = _shown(recall.call.reply, [(c.name, c.arguments) for m in recall.call.replies for c in m.tool_calls])
    if (options or {}).get("temperature", temperature_of(recall.request)) != 0:
        caveats.append("The temperature is not known to be 0, so the replies may differ by chance.")
    if after.overflow:
        caveats.append("The restored prompt does not fit the model's window. Pass a larger --option num_ctx.")
    if after.finish_reason in ("length", "unfinished"):
        caveats.append("The new reply stopped unfinished.")
    return Recalled(
        before, _shown(after.text, [(c.name, c.arguments) for c in after.tool_calls]), model, tuple(caveats)
    )


def _changes_replies(options: Mapping[str, Any]) -> bool:
    return bool(essentials({"options": options})["options"])


def _shown(text: str, calls: Sequence[tuple[str, object]]) -> str:
    lines = [f"{name}({json.dumps(arguments, ensure_ascii=False, default=str)})" for name, arguments in calls]
    return "\n".join(filter(None, [text, *lines]))
