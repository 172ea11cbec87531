"""nano-graphrag builds a graph from two documents, and answers a global and a local question. Clustering is a stub."""

import json
from types import SimpleNamespace

from kit import absent, also_post, embeddings, fresh, phrase, prose, report, role_in, serve, stub, turn

SIGNS = {
    "gleaner": "MANY entities",
    "extractor": "-Steps-",
    "reporter": "information discovery",
    "reducer": "multiple analysts",
    "mapper": "score_value",
    "local": "",
}
NAMES = ("Norvane", "Teldar", "Quillon", "Brasko", "Halvik", "Ostrem", "Pemberly", "Veskari", "Lundor")


def records(key, first):
    """Two entities, each related to the next."""
    found = []
    for n in (first, first + 1):
        name, other = NAMES[n % len(NAMES)], NAMES[(n + 1) % len(NAMES)]
        found.append(f'("entity"<|>"{name}"<|>"organization"<|>"{prose([key, n], 2)}")')
        found.append(f'("relationship"<|>"{name}"<|>"{other}"<|>"{prose([key, n, other], 1)}"<|>7)')
    return "##\n".join(found) + "<|COMPLETE|>"


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role in ("extractor", "gleaner"):
        return role, records(key, 2 * (number - 1) + 4 * (role == "gleaner"))
    if role == "reporter":
        findings = [{"summary": phrase([key, n]), "explanation": prose([key, n], 3)} for n in range(3)]
        rating = {"rating": 5.0 + number, "rating_explanation": prose([key, "rating"], 1)}
        return role, json.dumps({"title": phrase(key), "summary": prose(key, 3), **rating, "findings": findings})
    if role == "mapper":
        points = [{"description": prose([key, n], 2), "score": 90 - 20 * n} for n in range(4)]
        return role, json.dumps({"points": points})
    return role, report(key, 2)


def halves(graph, **_):
    return [SimpleNamespace(node=node, level=0, cluster=2 * n // len(graph)) for n, node in enumerate(graph)]


def main():
    also_post(serve(answer), "/embeddings", embeddings)
    absent("aioboto3", "transformers", "neo4j", "hnswlib", "xxhash", "graspologic")
    stub("graspologic.partition", hierarchical_leiden=halves)
    stub("graspologic.utils", largest_connected_component=lambda graph: graph)
    from nano_graphrag import GraphRAG, QueryParam

    graph = GraphRAG(working_dir=str(fresh("graph")))
    graph.insert([report(n, 3) for n in range(2)])
    for mode in ("global", "local"):
        print(graph.query(f"What explains {phrase(mode)}?", QueryParam(mode=mode)))
