"""An LCEL chain retrieves three passages and its formatter cuts the joined context in mid-word, so the passage that answers the question is missing from the prompt."""

NEEDS = "langchain"
STEPS = []
CALLS = 1
EXPECT = [
    {
        "kind": "truncated",
        "also": ["dropped"],
        "producer": ["Shelf", "retriever", "join_passages", None],
        "severity": "loss",
        "lost": "glaze firing peaks at 1240",
        "at": "[:200]",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_openai import ChatOpenAI
from scripted import serve, text_of

PASSAGES = [
    "Stoneware must be bone dry before it is loaded, because trapped moisture turns to steam and bursts thick bases.",
    "The bisque firing climbs slowly through the first six hundred degrees and is vented until the carbon has burnt away.",
    "For this clay body the glaze firing peaks at 1240 degrees, followed by a soak of twenty minutes.",
]
server = serve(lambda request: "The context does not give a peak temperature.")


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(text) for text in PASSAGES]


def join_passages(documents):
    return "\n\n".join(document.page_content for document in documents)[:200]


prompt = ChatPromptTemplate.from_template("Answer from the context.\n{context}\nQuestion: {question}")
chain = {"context": Shelf() | join_passages, "question": RunnablePassthrough()} | prompt
(chain | ChatOpenAI(model="scripted") | StrOutputParser()).invoke("How hot does the glaze firing get?")
assert PASSAGES[0] in text_of(server.requests[0]) and "1240" not in text_of(server.requests[0])
assert len(server.requests) == CALLS
print("ok")
