"""Ollama's OpenAI endpoint ignores num_ctx and keeps half its default window, so the top of the prompt is never read."""

import openai
import scripted
from scripted import serve

NEEDS = "clients"
STEPS = []
CALLS = 1
EXPECT = [{"kind": "context_overflow", "severity": "loss"}]

chat, read = scripted.ROUTES["/chat/completions"], []


def halved(request, text, calls, _):
    prompt = request["messages"][-1]["content"]
    read.append(prompt[-2050 * 4 :] if len(prompt) > 4096 * 4 else prompt)
    return chat(request, text, calls, (len(read[-1]) // 4, 6)) | {"system_fingerprint": "fp_ollama"}


scripted.ROUTES["/chat/completions"] = halved
serve(lambda request: "Put them on shelf 9.")
stock = "\n".join(f"Shelf {n} holds {n * 7 % 40} bound volumes of regional almanacs." for n in range(10, 400))
openai.OpenAI().chat.completions.create(
    model="scripted",
    extra_body={"options": {"num_ctx": 16384}},
    messages=[{"role": "user", "content": f"Shelf 9 is reserved for maps.\n{stock}\nWhere do the new atlases go?"}],
)
assert "reserved" not in read[0]
print("ok")
