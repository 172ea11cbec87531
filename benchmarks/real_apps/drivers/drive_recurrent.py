"""RecurrentGPT: an opening, then two rounds of a writer and its simulated human. The embedder is a stub."""

import builtins
import os
import random
import runpy
import sys
from types import SimpleNamespace

from kit import SRC, phrase, prose, role_in, serve, stub, turn

SIGNS = {
    "chooser": "Select the most interesting",
    "human": "Extended Paragraph",
    "writer": "Input Memory",
    "opener": "",
}
SECTIONS = {
    "opener": ("Outline", "Paragraph 1", "Paragraph 2", "Paragraph 3", "Summary"),
    "writer": ("Output Paragraph", "Output Memory:\nRational", "Updated Memory"),
    "chooser": ("Selected Plan", "Reason"),
    "human": ("Extended Paragraph", "Selected Plan", "Revised Plan"),
}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    lines = [f"Name: {phrase(key)}"] * (role == "opener")
    lines += [f"{label}: {prose([key, label], 4)}" for label in SECTIONS[role]]
    if role in ("opener", "writer"):
        lines += ["Output Instruction:"] * (role == "writer")
        lines += [f"Instruction {n}: {prose([key, n], 2)}" for n in (1, 2, 3)]
    return role, "\n".join(lines)


def main():
    os.environ["OPENAI_API_BASE"] = f"{serve(answer).url}/v1"
    # The app's `utils` uses it without importing it.
    builtins.os = os
    embedder = SimpleNamespace(encode=lambda texts, convert_to_tensor: texts)
    similarity = SimpleNamespace(cos_sim=lambda query, memory: [list(range(len(memory)))])
    stub("sentence_transformers", SentenceTransformer=lambda name: embedder, util=similarity)
    stub("torch", topk=lambda scores, k: (None, scores[-k:]))
    random.seed(0)
    sys.argv = ["main.py", "--iter", "2", "--init_prompt", str(SRC / "init_prompt.json"), "--topic", prose("topic", 2)]
    runpy.run_path(str(SRC / "main.py"), run_name="__main__")
