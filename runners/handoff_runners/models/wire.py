"""A recorded reply as the body that an Ollama or OpenAI-compatible server would send."""

import json
from typing import Any

from handoff_runners.models.source import Reply, Request


def response_body(path: str, request: Request, reply: Reply) -> tuple[str, bytes]:
    """The content type and the content. A stream comes as one piece."""
    if path != "/chat/completions":
        return "application/json", f"{json.dumps(_ollama(path, request, reply))}\n".encode()
    if not request.get("stream"):
        return "application/json", json.dumps(_completion(request, reply, "message")).encode()
    chunk = _completion(request, reply, "delta") | {"object": "chat.completion.chunk"}
    return "text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()


def _ollama(path: str, request: Request, reply: Reply) -> dict[str, Any]:
    finished = reply.finish_reason != "unfinished"
    said: dict[str, Any] = {"message": reply.message} if path == "/api/chat" else {"response": reply.text}
    if reply.thinking and path != "/api/chat":
        said["thinking"] = reply.thinking
    return said | {
        "model": request.get("model"),
        "done": finished,
        "done_reason": reply.finish_reason if finished else None,
        "prompt_eval_count": reply.input_tokens,
        "eval_count": reply.output_tokens,
    }


def _completion(request: Request, reply: Reply, part: str) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or (None if reply.tool_calls else "")}
    for place, call in enumerate(reply.tool_calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        sent = {"id": call.id or f"call_{place}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(sent | {"index": place} if part == "delta" else sent)
    reason = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
    body = {
        "id": "recorded",
        "object": "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [{"index": 0, part: message, "finish_reason": reason}],
    }
    if reply.input_tokens is not None and reply.output_tokens is not None:
        counts = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        body["usage"] = counts | {"total_tokens": sum(counts.values())}
    return body
