import asyncio
from typing import Annotated

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, interrupt

from handoff_trace.record.intervention import Intervention, Skip, intervening
from tests.integrations.langgraph.programs import THREAD, asking, chain, trace, wire

CALL = {"type": "tool_call", "name": "tide", "args": {"port": "Dover"}, "id": "c1"}
WAYS = [lambda runnable, given: runnable.invoke(given), lambda runnable, given: asyncio.run(runnable.ainvoke(given))]


@tool
def tide(port: str) -> dict:
    """High water at a port."""
    return {"port": port, "high": "14:05"}


@tool("tide")
async def tide_async(port: str) -> dict:
    """High water at a port."""
    return {"port": port, "high": "14:05"}


@pytest.mark.parametrize(("run", "which"), [(WAYS[0], tide), (WAYS[1], tide), (WAYS[1], tide_async)])
def test_a_tool_has_its_arguments_its_call_id_and_its_result_as_returned(run, which):
    found = trace(lambda: run(which, CALL))
    (span,) = found.tools
    assert (span.name, span.input, span.call_id) == ("tide", {"port": "Dover"}, "c1")
    assert span.output == {"port": "Dover", "high": "14:05"}
    assert span.source.startswith(__file__)
    assert found.result.content == '{"port": "Dover", "high": "14:05"}'


def test_what_is_injected_is_no_argument_and_a_commands_message_is_the_result():
    @tool
    def book(berth: int, state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]):
        """Book a berth."""
        return Command(update={"messages": [*state["messages"], ToolMessage("Booked", tool_call_id=call)]})

    found = trace(chain(MessagesState, tools=ToolNode([book])), {"messages": [asking(("book", {"berth": 12}))]})
    assert [(span.input, span.output) for span in found.tools] == [({"berth": 12}, "Booked")]


def test_an_artifact_is_no_part_of_the_result():
    @tool("tide", response_format="content_and_artifact")
    def with_table(port: str):
        """High water at a port."""
        return "14:05", {"table": [1, 2]}

    assert trace(lambda: with_table.invoke(CALL)).tools[0].output == "14:05"


@pytest.mark.parametrize(("handled", "status"), [(False, "failed"), (True, "ok")])
def test_a_tool_fails_unless_it_turns_its_error_into_a_result(handled, status):
    @tool("tide")
    def closed(port: str):
        """High water at a port."""
        raise ToolException("No such port")

    closed.handle_tool_error = handled
    (span,) = trace(lambda: closed.invoke(CALL), raises=ToolException).tools
    assert span.status == status
    assert "No such port" in (span.output if handled else span.error)


def test_a_tool_that_asks_a_person_is_paused():
    @tool
    def approve():
        """Ask the owner."""
        return interrupt("Go?")

    graph = wire(MessagesState, {"tools": ToolNode([approve])}).compile(InMemorySaver())
    (span,) = trace(lambda: graph.invoke({"messages": [asking(("approve", {}))]}, THREAD)).tools
    assert (span.status, span.error) == ("paused", None)


@pytest.mark.parametrize(("run", "which"), [(WAYS[0], tide), (WAYS[1], tide), (WAYS[1], tide_async)])
def test_an_experiment_answers_a_tool_from_the_record(run, which):
    class Recorded(Intervention):
        def recorded_result(self, span, arguments):
            return Skip({"asked": arguments})

    with intervening(Recorded()):
        found = trace(lambda: run(which, CALL))
    assert (found.result.content, found.result.tool_call_id) == ('{"asked": {"port": "Dover"}}', "c1")
    assert trace(lambda: run(which, CALL)).tools[0].output["high"] == "14:05"


class Shelf(InMemoryVectorStore):
    def similarity_search(self, query, k=4, **options):
        return [Document("Fit a mouse guard.")]

    async def asimilarity_search(self, query, k=4, **options):
        return self.similarity_search(query)


@pytest.mark.parametrize(
    ("search", "name"),
    [
        (lambda shelf: shelf.as_retriever().invoke("winter"), "VectorStoreRetriever"),
        (lambda shelf: asyncio.run(shelf.as_retriever().with_config(run_name="hives").ainvoke("winter")), "hives"),
        (lambda shelf: shelf.similarity_search("winter"), "Shelf"),
        (lambda shelf: asyncio.run(shelf.asimilarity_search(query="winter")), "Shelf"),
    ],
)
def test_a_search_is_one_retrieval_however_it_is_made(search, name):
    (span,) = trace(lambda: search(Shelf(DeterministicFakeEmbedding(size=2)))).tools
    assert (span.name, span.is_retriever, span.input) == (name, True, "winter")
    assert span.output[0]["page_content"] == "Fit a mouse guard."
