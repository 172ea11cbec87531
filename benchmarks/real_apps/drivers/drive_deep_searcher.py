"""DeepSearcher's two agents: a search in two rounds, and a chain of follow-up questions. The vector store is a stub."""

from types import SimpleNamespace

from kit import absent, phrase, prose, report, role_in, serve, stub, turn

SIGNS = {
    "router": "COLLECTION_INFO",
    "splitter": "up to four sub-questions",
    "ranker": "Is the chunk helpful",
    "reflector": "additional search queries are needed",
    "asker": "generate a new simple follow-up question",
    "reader": "generate an appropriate answer for the query",
    "picker": "select the ones that are support",
    "writer": "",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    replies = {
        "router": lambda: "['reports']",
        "splitter": lambda: repr([f"What of {phrase([key, n])}?" for n in range(3)]),
        "ranker": lambda: "NO" if number % 4 == 0 else "YES",
        "reflector": lambda: repr([f"What of {phrase([key, n])}?" for n in range(2 * (number == 1))]),
        "asker": lambda: f"What of {phrase(key)}?",
        "reader": lambda: prose(key, 3),
        "picker": lambda: "[0, 2]",
        "writer": lambda: report(key, 2),
    }
    return role, replies[role]()


def main(agent):
    serve(answer)
    absent("pymilvus", "langchain_core", "langchain_core.documents", "langchain_text_splitters")
    stub("termcolor", colored=lambda text, colour: text)
    from deepsearcher.agent import ChainOfRAG, DeepSearch
    from deepsearcher.llm import OpenAI
    from deepsearcher.vector_db.base import CollectionInfo, RetrievalResult

    def search(collection, vector):
        return [RetrievalResult([], prose([vector, n], 5), f"report-{n}.pdf", {}) for n in range(3)]

    collections = [CollectionInfo("reports", "Reports on the market")]
    store = SimpleNamespace(default_collection="reports", list_collections=lambda: collections, search_data=search)
    kind = DeepSearch if agent == "search" else ChainOfRAG
    print(kind(OpenAI(), SimpleNamespace(embed_query=str), store, max_iter=3).query(prose("request", 3))[0])
