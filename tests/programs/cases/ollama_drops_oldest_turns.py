"""Ollama drops whole old messages to fit its window, so a rule from the first turn is never read, with no error."""

import json

import ollama
import scripted
from scripted import serve

NEEDS = "clients"
STEPS = []
CALLS = 2
EXPECT = [{"kind": "context_overflow", "severity": "either"}]

WINDOW, read = 4096, []


def tokens(messages):
    return sum(len(message["content"]) // 4 + 4 for message in messages)


def chat(request, text, calls, _):
    kept = list(request["messages"])
    while tokens(kept) > WINDOW and len(kept) > 1:
        kept.pop(0)
    read.append(json.dumps(kept))
    return {
        "model": request["model"],
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": tokens(kept),
        "eval_count": 9,
    }


scripted.ROUTES["/api/chat"] = chat
server = serve(lambda request: "Noted; the timetable is updated.")
loaded = json.dumps(
    {"models": [{"name": "scripted:latest", "model": "scripted:latest", "context_length": WINDOW}]}
).encode()
server.RequestHandlerClass.do_GET = lambda self: (self.send_response(200), self.end_headers(), self.wfile.write(loaded))
client = ollama.Client(host=server.url)


def log(start, count):
    return " ".join(
        f"Crossing {n} left the northern landing slightly behind schedule carrying several vehicles."
        for n in range(start, start + count)
    )


messages = [{"role": "user", "content": "Never schedule the ferry between noon and one. " + log(0, 60)}]
messages.append(client.chat("scripted", messages).message.model_dump(include={"role", "content"}))
messages.append({"role": "user", "content": log(60, 150) + " Now draft tomorrow's timetable."})
client.chat("scripted", messages)
assert "Never schedule" in read[0] and "Never schedule" not in read[1] and "Now draft" in read[1]
print("ok")
