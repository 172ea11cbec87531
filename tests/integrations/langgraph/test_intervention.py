"""What an experiment may do to a graph."""

import pytest
from langgraph.graph import END
from langgraph.types import Command
from pydantic import BaseModel

from handoff_trace.record.intervention import Intervention, intervening
from tests.integrations.langgraph.programs import chain, reads, schema, trace, wire


class Restore(Intervention):
    """Gives one node the latest value that anything wrote under a key."""

    def __init__(self, consumer, key):
        self.consumer, self.key, self.written = consumer, key, {}

    def produced(self, span, value):
        self.written |= value if isinstance(value, dict) else {}

    def lacked(self, node, state):
        return {self.key: self.written[self.key]} if node.name == self.consumer else {}


class Case(BaseModel):
    out: str = ""


@pytest.mark.parametrize(
    ("state", "gather"),
    [(schema("Case", out=str), reads("tier")), (Case, lambda s: {"out": repr(getattr(s, "tier", None))})],
)
def test_a_node_gets_the_key_that_a_subgraphs_schema_kept_from_it(state, gather):
    graph = chain(schema(tier=str, out=str), lookup={"tier": "vip"}, case=chain(state, gather=gather))
    with intervening(Restore("gather", "tier")):
        found = trace(graph)
    assert (found.result["out"], found.losses) == ("'vip'", set())
    assert trace(graph).result["out"] == "None"


def test_a_router_gets_a_key_that_no_schema_declares():
    stages = {"screen": lambda s: Command(update={"risky": True})}, {"price": {"n": 1}}
    builder = wire(schema(n=int, out=str), *stages).add_node("hold", lambda s: {"out": "held"})
    graph = builder.add_conditional_edges("price", lambda s: "hold" if s.get("risky") else END).compile()
    with intervening(Restore("price", "risky")):
        assert trace(graph).result == {"n": 1, "out": "held"}
