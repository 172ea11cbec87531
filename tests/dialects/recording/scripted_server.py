"""A scripted model behind OpenAI's chat and responses endpoints, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedServer(ThreadingHTTPServer):
    """`script` maps a word of a system prompt to its replies, in order; the last one repeats.

    A reply is text, or a dict with any of "text", "tool", "arguments" and "finish".
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self._lock = threading.Lock()
        self.play({})
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def play(self, script):
        self._script = {role: list(replies) for role, replies in script.items()}
        self.served = {"llm_calls": 0, "input_tokens": 0, "output_tokens": 0}

    def answer(self, request):
        system = json.dumps(request.get("instructions") or request["messages"][0]).lower()
        with self._lock:
            replies = next(replies for role, replies in self._script.items() if role in system)
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
            reply = {"text": reply} if isinstance(reply, str) else reply
            tokens = len(json.dumps(request)) // 4, len(json.dumps(reply)) // 4
            for name, more in zip(self.served, (1, *tokens), strict=True):
                self.served[name] += more
            return self.served["llm_calls"], reply, tokens


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        build = _response if self.path.endswith("/responses") else _completion
        whole, events = build(*self.server.answer(request))
        streamed = request.get("stream")
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) if streamed else json.dumps(whole)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


def _function(reply):
    return {"name": reply["tool"], "arguments": json.dumps(reply.get("arguments", {}))}


def _completion(number, reply, tokens):
    message = {"role": "assistant", "content": reply.get("text")}
    if "tool" in reply:
        message["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": _function(reply)}]
    finish = reply.get("finish", "tool_calls" if "tool" in reply else "stop")
    head = {"id": f"chat_{number}", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    text = message["content"] or ""
    deltas = [({**message, "content": text[:9]}, None), ({"content": text[9:]}, None), ({}, finish)]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in deltas]
    events = [{**head, "object": "chat.completion.chunk", **c} for c in [*chunks, {"choices": [], "usage": usage}]]
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def _response(number, reply, tokens):
    output = []
    if "text" in reply:
        content = [{"type": "output_text", "text": reply["text"], "annotations": []}]
        output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    if "tool" in reply:
        output.append({"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", **_function(reply)})
    cut = reply.get("finish") == "length"
    whole = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens[0],
            "output_tokens": tokens[1],
            "total_tokens": sum(tokens),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    return whole, [{"type": "response.completed", "sequence_number": 0, "response": whole}]
