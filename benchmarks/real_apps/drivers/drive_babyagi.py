"""BabyAGI until its list of tasks is empty. Chroma is a stub that returns results in the order they came."""

import os
import re
from types import SimpleNamespace

import openai
from kit import absent, phrase, prose, role_in, serve, stub, turn

SIGNS = {"creator": "to create new tasks", "prioritiser": "tasked with prioritizing", "executor": ""}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "executor":
        return role, prose(key, 8)
    if role == "creator":
        tasks = [f"Investigate {phrase([key, n])}" for n in range({1: 3, 2: 1}.get(number, 0))]
    else:
        tasks = re.findall(r"^Investigate .*", text, re.MULTILINE)[::-1]
    return role, "\n".join(
        f"{n}. {task}" for n, task in enumerate(tasks, 1)
    ) or "There are no tasks to add at this time"


def main():
    openai.api_base = f"{serve(answer).url}/v1"
    objective = f"Plan a battery plant. {prose('request', 3)}"
    os.environ.update(OBJECTIVE=objective, INITIAL_TASK="Develop a task list", RESULTS_STORE_NAME="results")
    kept = []
    collection = SimpleNamespace(
        get=lambda **_: {"ids": []},
        add=lambda metadatas, **_: kept.append(metadatas),
        count=lambda: len(kept),
        query=lambda n_results, **_: {"metadatas": [kept[:n_results]]},
    )
    absent("chromadb", "chromadb.config", "chromadb.utils", "chromadb.utils.embedding_functions", "chromadb.api")
    stub("chromadb.api.types", Documents=list, Embeddings=list, EmbeddingFunction=object)
    import chromadb

    chromadb.PersistentClient().get_or_create_collection.return_value = collection
    import babyagi

    # It waits five seconds after each task.
    babyagi.time = SimpleNamespace(sleep=lambda _: None)
    babyagi.main()
