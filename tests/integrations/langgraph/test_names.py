"""Which steps a graph gives, and what they are called."""

import pytest
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import create_react_agent

from tests.integrations.langgraph.programs import THREAD, chain, reads, schema, tool_script, trace, wire

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent")
STATE = schema(n=int, out=str)
ASK = {"messages": [("user", "When do we sail?")]}


@tool
def tide(port: str) -> str:
    """High water at a port."""
    return "14:05"


def pilot(**options):
    return create_react_agent(tool_script(("tide", {"port": "Dover"})), [tide], **options)


def names(found):
    return [(step.name, step.role) for step in found.steps]


@pytest.mark.parametrize(("name", "aliases"), [(None, ("LangGraph",)), ("team", ())])
def test_a_subgraph_counts_once(name, aliases):
    found = trace(chain(STATE, count={"n": 1}, team=wire(STATE, {"act": reads("n")}).compile(name=name)))
    assert names(found) == [("LangGraph", "container"), ("count", None), ("team", "container"), ("act", None)]
    assert (found.step("team").aliases, found.step("team").output) == (aliases, {"n": 1, "out": "1"})
    assert found.step("act").parent_id == found.step("team").id


def test_a_subgraph_with_a_name_of_its_own_keeps_it():
    found = trace(chain(STATE, team=wire(STATE, {"act": reads("n")}).compile(name="billing")))
    assert [step.name for step in found.steps] == ["LangGraph", "team", "billing", "act"]


@pytest.mark.parametrize(
    "build",
    [
        lambda: pilot(name="pilot"),
        lambda: chain(MessagesState, pilot=pilot()),
        lambda: chain(MessagesState, pilot=pilot(name="pilot")),
        lambda: chain(MessagesState, pilot=lambda state: pilot().invoke(state)),
    ],
)
def test_an_agent_is_one_step_under_the_users_name_with_its_calls_and_tools_inside(build):
    found = trace(build(), ASK)
    agent, traced = found.steps[-1], found.analyses[0].trace
    assert [name for name in names(found) if name[1] != "container"] == [("pilot", "agent")]
    assert {"agent", "tools"} <= set(agent.aliases)
    assert [node.parent_id for node in (*traced.calls, *found.tools)] == [agent.id] * 3
    assert agent.output["messages"][-1]["content"] == "Sail at two."


def test_an_agent_that_has_no_name_shows_its_nodes():
    assert [step.name for step in trace(pilot(), ASK).steps] == ["LangGraph", "agent", "tools", "agent"]


def test_the_thread_is_the_conversation():
    assert trace(lambda: chain(STATE, a={"n": 1}).invoke({}, THREAD)).analyses[0].trace.conversation == "1"
