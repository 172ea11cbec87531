"""mem0's chat client for three turns: facts are drawn from the chat, merged with the stored ones, and recalled."""

import importlib.metadata
import json
import os
import threading
from types import SimpleNamespace

from kit import absent, also_post, embeddings, fresh, prose, role_in, serve, stub, turn

SIGNS = {"extractor": "Information Organizer", "merger": "memory manager", "assistant": ""}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "assistant":
        return role, prose(key, 5)
    facts = [prose(["fact", number, n], 1) for n in range(3)]
    events = [{"id": str(20 + n), "text": fact, "event": "ADD"} for n, fact in enumerate(facts)]
    return role, json.dumps({"facts": facts} if role == "extractor" else {"memory": events})


class AtOnce(threading.Thread):
    """The app stores memories in the background, and the search beside it would race with that."""

    def start(self):
        super().start()
        self.join()


def main():
    import openai

    also_post(serve(answer), "/embeddings", embeddings)
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder := fresh("memories")))
    absent("posthog")
    client = openai.OpenAI()
    stub(
        "litellm",
        supports_function_calling=bool,
        completion=lambda model, messages, **_: client.chat.completions.create(model=model, messages=messages),
    )
    installed = importlib.metadata.version
    importlib.metadata.version = lambda name: "1.0.0" if name == "mem0ai" else installed(name)
    from mem0.proxy import main as proxy

    proxy.threading = SimpleNamespace(Thread=AtOnce)
    memory = proxy.Mem0({"vector_store": {"provider": "qdrant", "config": {"path": str(folder / "vectors")}}})
    # The chat client passes an argument that `add` no longer takes.
    add = memory.mem0_client.add
    memory.mem0_client.add = lambda filters, **others: add(**others)
    first = []
    for number, messages in enumerate((first, first, [])):
        messages.append({"role": "user", "content": prose(["user", number], 5)})
        reply = memory.chat.completions.create("gpt-4o", messages, user_id="ada").choices[0].message.content
        messages.append({"role": "assistant", "content": reply})
        print(reply)
