"""State that is known from recorded reads and writes, or from other people's spans of a graph."""

from dataclasses import replace
from itertools import count

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.model.trace import Call, Message, StateAccess, Step, Trace
from handoff_trace.spans.payload import UNRECORDED
from handoff_trace.spans.span import Span
from tests.integrations.langgraph.programs import TEXT

OTHER = "The roof is sound and its gutters are clear."


def findings(*steps):
    """Each step is its name and its fields. `prompt` and `reply` give it a model call."""
    clock, nodes = count(1), []

    def span(parent=None):
        start = next(clock)
        return Span(
            run_id="r", trace_id="t", span_id=str(start), parent_id=parent, name="", start_ns=start, end_ns=start
        )

    for name, fields in steps:
        step, talk = Step(span=span(), name=name), [fields.pop(key, "") for key in ("prompt", "reply")]
        accesses = tuple(StateAccess(*access, next(clock)) for access in fields.pop("accesses", ()))
        nodes.append(replace(step, accesses=accesses, **fields))
        if any(talk):
            messages, replies = (Message("user", talk[0]),), (Message("assistant", talk[1]),)
            nodes.append(Call(span=span(step.id), name="chat", messages=messages, replies=replies))
    found = analyse(Trace(run_id="r", id="t", nodes=tuple(nodes))).findings
    return [(f.severity, f.kind, f.key, f.producer, f.consumer) for f in found]


def using(name, *accesses, **fields):
    return name, {"accesses": accesses, **fields}


class TestAccesses:
    @pytest.mark.parametrize(
        ("second", "expected"),
        [
            ([("write", "notes", OTHER)], [("loss", "overwritten", "notes", "boiler", "report")]),
            ([("read", "notes", TEXT), ("write", "notes", OTHER)], []),
            ([("write", "roof_notes", OTHER)], []),
        ],
    )
    def test_a_write_is_lost_unless_the_next_reads_it_first_or_has_a_key_of_its_own(self, second, expected):
        latest = OTHER if second[-1][1] == "notes" else TEXT
        steps = using("boiler", ("write", "notes", TEXT)), using("roof", *second)
        assert findings(*steps, using("report", ("read", "notes", latest))) == expected

    def test_a_parallel_write_is_lost_between_a_read_and_its_write(self):
        both = using("a", ("read", "notes", "none"), ("write", "notes", TEXT)), using("b", ("write", "notes", OTHER))
        assert findings(*both, using("c", ("read", "notes", OTHER))) == [("loss", "overwritten", "notes", "a", "c")]

    def test_a_key_that_nobody_reads_is_a_note(self):
        steps = using("a", ("write", "notes", TEXT)), using("b", ("write", "notes", OTHER))
        assert findings(*steps) == [("note", "overwritten", "notes", "a", None)]

    @pytest.mark.parametrize(
        ("asked", "prompt", "lost"),
        [
            (("read", "repair_plan", UNRECORDED), "Follow this:", True),
            (("read", "repair_plan", UNRECORDED), f"The planner said: {TEXT}", False),
            (("read", "plan", TEXT), f"Follow this: {TEXT}", False),
        ],
    )
    def test_a_step_asks_for_a_key_that_nothing_writes_and_goes_without(self, asked, prompt, lost):
        planner = using("planner", ("write", "plan", TEXT), prompt="Plan.", reply=TEXT)
        found = findings(planner, using("fitter", asked, prompt=prompt, reply="Done."))
        assert found == [("loss", "dropped", "plan", "planner", "fitter")] * lost


def graph(*nodes):
    """Each node is its name, its input and its output, in a superstep of its own."""
    return findings(*((name, {"input": a, "output": b, "superstep": n}) for n, (name, a, b) in enumerate(nodes, 1)))


class TestOtherPeoplesGraphs:
    def test_a_loop_that_appends_the_same_entry_doubles_nothing(self):
        assert (
            graph(*[("poll", {"log": ["polled"] * n, "n": n}, {"log": ["polled"], "n": n + 1}) for n in range(3)]) == []
        )

    def test_a_node_that_returns_its_state_to_an_appending_reducer_doubles_it(self):
        assert graph(
            ("open", {}, {"log": ["opened"]}),
            ("count", {"log": ["opened"]}, {"log": ["opened"], "n": 1}),
            ("use", {"log": ["opened"] * 2, "n": 1}, {}),
        ) == [("loss", "duplicated", "log", "open", "use")]

    def test_an_overwrite_is_a_note_where_a_later_node_shows_that_it_took_the_key(self):
        steps = ("a", {}, {"v": TEXT}), ("b", {"v": TEXT}, {"v": OTHER})
        assert graph(*steps, ("c", {"v": OTHER}, {"out": f"Acted on {OTHER}"})) == [
            ("note", "overwritten", "v", "a", "c")
        ]
        assert graph(*steps, ("c", {"v": OTHER}, {"out": "ok"})) == []
