"""A-MEM takes four notes. It describes each, and lets it change the notes that are nearest to it."""

from kit import absent, local_embeddings, phrase, prose, serve, stub, turn


def answer(request, text):
    last = request["messages"][-1]["content"]
    signs = {"analyst": "KEYWORDS:", "judge": "DECISION:", "linker": "CONNECTIONS:", "reviser": "NEIGHBOR 0"}
    role, _ = key = turn(next(role for role, sign in signs.items() if sign in last))

    def tags(part):
        return ", ".join(phrase([key, part, n]) for n in range(2))

    if role == "analyst":
        return role, f"KEYWORDS: {tags('words')}\nCONTEXT: {prose(key, 1)}\nTAGS: {tags('tags')}"
    if role == "judge":
        return role, f"DECISION: STRENGTHEN_AND_UPDATE\nREASON: {prose(key, 1)}"
    if role == "linker":
        return role, f"CONNECTIONS: 0\nTAGS: {tags('tags')}"
    neighbours = range(last.count("memory index:"))
    return role, "\n\n".join(f"NEIGHBOR {n}:\nCONTEXT: {prose([key, n], 1)}\nTAGS: {tags(n)}" for n in neighbours)


def main():
    serve(answer)
    local_embeddings()
    absent("rank_bm25", "transformers", "nltk", "nltk.tokenize", "litellm", "sklearn", "sklearn.metrics")
    stub("sklearn.metrics.pairwise", cosine_similarity=lambda some, others: [others @ each for each in some])
    from memory_layer_robust import RobustAgenticMemorySystem

    memory = RobustAgenticMemorySystem(llm_backend="openai")
    for n in range(4):
        memory.add_note(prose(["user", n], 3), time="202601020900")
    print(memory.find_related_memories_raw(phrase("question")))
