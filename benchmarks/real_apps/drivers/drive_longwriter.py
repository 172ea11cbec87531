"""LongWriter's AgentWrite: a plan of four paragraphs, and a call for each. Its fixed address is led to loopback."""

import io
import json

import requests
from kit import SRC, absent, prose, serve, turn


def answer(request, text):
    role, _ = key = turn("planner" if "break down" in text else "writer")
    steps = (f"Paragraph {n} - Main Point: {prose([key, n], 2)} - Word Count: 300 words" for n in range(1, 5))
    return role, "\n\n".join(steps) if role == "planner" else prose(key, 6)


def main():
    address, post = f"{serve(answer).url}/v1/chat/completions", requests.post
    requests.post = lambda url, **options: post(address, **options)
    absent("transformers", "torch", "torch.distributed", "torch.multiprocessing")
    import plan
    import write

    plan.GPT4_API_KEY = write.GPT4_API_KEY = "scripted"
    templates = {name: (SRC / f"prompts/{name}.txt").read_text() for name in ("plan", "write")}
    plan.get_pred(0, 1, [{"prompt": prose("request", 3)}], 4096, planned := io.StringIO(), templates["plan"])
    write.get_pred(0, 1, [json.loads(planned.getvalue())], 4096, io.StringIO(), templates["write"], io.StringIO(), {})
