import json
import operator
import sys
import venv
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from handoff_trace.integrations.langgraph.audit.__main__ import answer
from handoff_trace.integrations.langgraph.audit.hazards import audit
from handoff_trace.results.hazards import judge_hazard
from tests.integrations.langgraph.programs import EXAMPLE, chain, fan, schema, wire

GRAPHS = Path(__file__).with_name("graphs")
Last = Annotated[str, lambda old, new: new]


def vote(state):
    return {"v": "hold"}


def idle(state):
    return None


def judged(graph, saved=False):
    return [judge_hazard(asdict(hazard)) for hazard in audit(graph, saved)[0]]


def hazards(graph):
    return [(h.severity, h.hazard, h.key, h.nodes) for h in judged(graph, bool(graph.checkpointer))]


def with_nodes(state=None, **nodes):
    builder = StateGraph(state or schema(v=str))
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder


@pytest.mark.parametrize("path", sorted(GRAPHS.glob("*.py")), ids=lambda path: path.stem)
def test_of_the_known_graphs_only_those_with_a_fault_in_their_structure_fail(path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    expected = {
        "last_write_wins": ["last_write_wins"],
        "reducer_not_last": ["ignored_reducer"],
        "subgraph_append_duplicates": ["subgraph_doubles"],
        "subgraph_input_dropped": ["cannot_enter_subgraph"],
        "subgraph_output_dropped": ["cannot_leave_subgraph"],
    }
    found = [h.hazard for h in map(judge_hazard, answer(f"{path}:build")["hazards"]) if h.severity == "loss"]
    assert found == expected.get(path.stem, [])


class Narrow(TypedDict):
    n: int


def route_narrowly(state: Narrow):
    return END if state.get("v") else []


def route_widely(state):
    return END if state.get("v") else []


def count_narrowly(state: Narrow):
    return {"n": len(state.get("v", ""))}


def vote_narrowly(state: Narrow):
    return {"v": "hold"}


@pytest.mark.parametrize(
    ("node", "router", "expected"),
    [
        (idle, route_narrowly, ["hidden_from_router"]),
        (vote, route_narrowly, ["hidden_from_router"]),
        (idle, route_widely, []),
        (count_narrowly, route_widely, ["hidden_from_node", "hidden_from_router"]),
        (vote_narrowly, route_widely, []),
    ],
)
def test_a_key_that_an_input_schema_hides_from_a_node_or_its_router_is_a_loss(node, router, expected):
    graph = wire(schema(v=str, n=int), {"a": node}).add_conditional_edges("a", router).compile()
    assert hazards(graph) == [("loss", hazard, "v", ("a",)) for hazard in expected]


@pytest.mark.parametrize(
    ("annotation", "severity", "hazard"),
    [
        (str, "loss", "parallel_plain"),
        (Last, "loss", "last_write_wins"),
        (Annotated[str, lambda old, new: old or new], "loss", "first_write_wins"),
        (Annotated[str, operator.add], "note", "add_on_text"),
        (Annotated[list[str], lambda old, new: old + new], "note", "append"),
        (Annotated[dict, operator.or_], "note", "shallow_merge"),
        (Annotated[int, operator.add], "note", "reducer"),
    ],
)
def test_parallel_writers_are_judged_by_the_reducer(annotation, severity, hazard):
    graph = fan(schema(v=annotation, other=Last), {"b": vote, "a": vote, "c": idle})
    assert hazards(graph) == [(severity, hazard, "v", ("a", "b"))]


def test_the_winner_that_is_named_is_the_one_that_wins():
    writers = {"alpha": lambda s: {"v": "alpha"}, "Zulu": lambda s: {"v": "Zulu"}}
    graph = fan(schema(v=Last), writers)
    assert f"{graph.invoke({})['v']} wins" in judged(graph)[0].message


def test_neither_nodes_nor_reducers_with_effects_are_called():
    calls = []
    state = schema(v=Annotated[str, lambda old, new: calls.append(new) or new])
    assert hazards(fan(state, {"a": lambda s: calls.append(s) or vote(s), "b": vote})) == [
        ("note", "reducer", "v", ("a", "b"))
    ]
    assert calls == []


def test_alternatives_are_not_parallel_but_a_list_of_them_is():
    def routed(router):
        return with_nodes(a=vote, b=vote).add_conditional_edges(START, router, ["a", "b"]).compile()

    assert hazards(routed(lambda s: "a" if s else "b")) == []
    assert hazards(routed(lambda s: ["a", "b"])) == [("loss", "parallel_plain", "v", ("a", "b"))]


def test_branches_of_unequal_length_meet_unless_a_join_waits():
    def build(join):
        builder = with_nodes(short=idle, long=idle, longer=vote, end=vote).add_edge(START, "short")
        builder.add_edge(START, "long").add_edge("long", "longer")
        return join(builder).compile()

    assert hazards(build(lambda b: b.add_edge(["short", "longer"], "end"))) == []
    racing = build(lambda b: b.add_edge("short", "end").add_edge("longer", "end"))
    assert hazards(racing) == [("loss", "parallel_plain", "v", ("end", "longer"))]


def test_a_sent_node_is_parallel_with_itself():
    builder = with_nodes(schema(v=Last), worker=vote)
    graph = builder.add_conditional_edges(START, lambda s: [Send("worker", n) for n in s["v"]]).compile()
    assert "the last Send to worker wins" in judged(graph)[0].message


def test_a_command_fans_out():
    def split(state) -> Command[Literal["a", "b"]]:
        return Command(goto=["a", "b"])

    graph = with_nodes(split=split, a=vote, b=vote).add_edge(START, "split").compile()
    assert hazards(graph) == [("loss", "parallel_plain", "v", ("a", "b"))]


def test_what_the_source_does_not_show_is_said_and_is_no_loss():
    builder = wire(schema(v=Last), {"a": {"v": "x"}, "b": vote}).add_conditional_edges("b", lambda s: s["v"])
    found, unknown = judged(builder.compile()), audit(builder.compile(), False)[1]
    assert [(h.severity, h.hazard) for h in found] == [("note", "last_write_wins")]
    assert [text.split(":")[0] for text in unknown] == ["Every key written by a", "Where the router after b leads"]


def test_a_pause_needs_a_checkpointer_even_in_a_subgraph():
    builder = wire(schema(v=str), {"team": chain(schema(v=str), ask=lambda s: {"v": interrupt("?")})})
    (found,) = judged(builder.compile())
    assert (found.severity, found.hazard, found.subgraph) == ("loss", "interrupt_without_checkpointer", "team")
    assert hazards(builder.compile(InMemorySaver())) == []
    assert hazards(wire(schema(v=str), {"a": idle}).compile(interrupt_before=["a"]))[0][3] == ("a",)


def test_a_cycle_is_a_loss_only_without_a_way_out():
    def loop():
        return wire(schema(v=str), {"a": idle}, {"b": idle})

    assert hazards(loop().add_edge("b", "a").compile()) == [("loss", "endless_cycle", None, ("a", "b"))]
    assert hazards(loop().add_conditional_edges("b", lambda s: "a").compile())[0][1] == "endless_cycle"
    ending = loop().add_conditional_edges("b", lambda s: "a" if s else END).compile()
    assert hazards(ending) == [("note", "cycle", None, ("a", "b"))]


class TestCommand:
    def test_a_loss_exits_1_and_names_the_winner(self, cli):
        result = cli("audit", f"{EXAMPLE}:buggy", "--python", sys.executable)
        assert result.exit_code == 1
        assert "tests wins, as its name sorts last" in result.stdout
        assert "Not known without running it" in result.stdout

    def test_json_holds_nothing_that_the_module_prints_and_an_accepted_loss_passes(self, cli, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        monkeypatch.delenv("VIRTUAL_ENV", raising=False)
        Path("app.py").write_text(f"print('loading')\n{(GRAPHS / 'last_write_wins.py').read_text()}")
        Path("pyproject.toml").write_text('[[tool.handoff-trace.accept]]\nkey = "decision"\nreason = "any will do"')
        result = cli("audit", "app:build", "--json")
        (hazard,) = json.loads(result.stdout)["hazards"]
        assert (result.exit_code, hazard["severity"], hazard["hazard"]) == (0, "note", "last_write_wins")

    def test_a_python_without_langgraph_or_this_tool_says_what_it_lacks(self, cli, tmp_path):
        venv.create(tmp_path / "env", symlinks=sys.platform != "win32")
        python = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
        result = cli("audit", "app:graph", "--python", python)
        assert (result.exit_code, "has no LangGraph" in result.stderr) == (2, True)

    @pytest.mark.parametrize(
        ("arguments", "said"), [(["app"], "MODULE:GRAPH"), (["a:b", "--python", "/no/python"], "cannot be started")]
    )
    def test_bad_usage_exits_2(self, cli, arguments, said):
        result = cli("audit", *arguments)
        assert (result.exit_code, said in result.stderr) == (2, True)

    @pytest.mark.parametrize(
        ("source", "name", "said"),
        [
            (None, "graph", "There is no file"),
            ("import not_installed_anywhere", "graph", "cannot import not_installed_anywhere"),
            ("x = 1\nraise SystemExit('no key')", "graph", "SystemExit: no key at"),
            ("def f(:", "graph", "SyntaxError"),
            ("graph = 3", "graph", "is a int"),
            ("def build(model): ...", "build", "a function without arguments"),
            (EXAMPLE.read_text(), "graph", "Its graphs are: buggy, fixed"),
        ],
    )
    def test_a_target_that_cannot_be_loaded_says_why(self, source, name, said, tmp_path, monkeypatch):
        monkeypatch.setattr(sys, "path", list(sys.path))
        if source:
            (tmp_path / "audited.py").write_text(source)
        try:
            assert said in answer(f"{tmp_path / 'audited.py'}:{name}")["error"]
        finally:
            sys.modules.pop("audited", None)
