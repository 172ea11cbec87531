"""MemoryOS chats for five turns: old turns move to its mid-term memory, and from there to a profile and to facts."""

import json

from kit import fresh, local_embeddings, phrase, prose, role_in, serve, turn

SIGNS = {
    "assistant": "communication expert",
    "judge": "continuity detector",
    "chronicler": "meta-summary updater",
    "summariser": "analyzing dialogue topics",
    "profiler": "preference analysis",
    "extractor": "knowledge extraction",
}


def points(key):
    return "\n".join(f"- {prose([key, n], 1)}" for n in range(3))


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role == "summariser":
        return role, json.dumps([{"theme": phrase(key), "keywords": ["costs", "supply"], "content": prose(key, 1)}])
    if role == "extractor":
        return role, f"【User Private Data】\n{points(key)}\n\n【Assistant Knowledge】\n{points([key, 'own'])}"
    return role, {"judge": "true", "chronicler": prose(key, 2), "profiler": points(key)}.get(role) or prose(key, 5, 3)


def main():
    server = serve(answer)
    local_embeddings()
    from memoryos import Memoryos

    sizes = {"short_term_capacity": 2, "mid_term_heat_threshold": 3}
    memory = Memoryos("ada", "scripted", str(fresh("memories")), f"{server.url}/v1", **sizes)
    for n in range(5):
        print(memory.get_response(prose(["user", n], 3)))
