"""On a stand-in for a flow, so that these run without a framework."""

import pickle
import threading

import pytest

import handoff_trace as ht
from handoff_trace.integrations.frameworks.activity import start_step
from handoff_trace.integrations.frameworks.shared_state import fields_of, watch_attribute
from handoff_trace.spans.payload import UNRECORDED
from tests.integrations.frameworks.outline import traces


class Flow:
    def __init__(self, state):
        self.state = state


class Notes:
    def __init__(self):
        self.a, self.b = "old", []

    @property
    def both(self):
        return self.a, self.b


watch_attribute(Flow, "state", lambda flow: (id(flow), lambda: fields_of(vars(flow)["state"])))


def step(function, *args):
    return start_step("acme", function.__name__, None).run(function, *args)


@pytest.fixture
def accesses(store):
    """Runs functions as the steps of one flow, and gives each use of its state in order of time."""

    def run(state, *functions):
        flow = Flow(state)
        with ht.run("flow"):
            step(lambda: [step(function, flow) and None for function in functions])
        [trace] = traces(store)
        timed = [(access.time_ns, node.name, access) for node in trace.nodes for access in node.accesses]
        return [(name, each.action, each.key, each.value) for _, name, each in sorted(timed, key=lambda row: row[0])]

    return run


def assigns(flow):
    flow.state["a"] = "new"


def assigns_the_same(flow):
    flow.state["a"] = "old"


def updates(flow):
    flow.state.update(c=1)


def appends_often(flow):
    for number in range(3):
        flow.state["b"].append(number)


def asks_for_what_is_missing(flow):
    return flow.state.get("c", "")


def asks_by_a_variable(flow):
    key = "a"
    return flow.state[key]


def reads_through_a_variable(flow):
    state = flow.state
    return state["a"]


def passes_it_on(flow):
    return sorted(flow.state.items())


def only_tests_for_a_key(flow):
    return "a" in flow.state


def reads_its_own_write(flow):
    flow.state["a"] = "new"
    return flow.state["a"]


def changes_it_elsewhere(flow):
    dict.__setitem__(flow.state, "c", 1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (assigns, [("write", "a", "new")]),
        (assigns_the_same, []),
        (updates, [("write", "c", 1)]),
        (appends_often, [("read", "b", []), ("write", "b", [0, 1, 2])]),
        (asks_for_what_is_missing, [("read", "c", UNRECORDED)]),
        (asks_by_a_variable, [("read", "a", "old")]),
        (reads_through_a_variable, [("read", "a", "old")]),
        (passes_it_on, [("read", "a", "old"), ("read", "b", [])]),
        (only_tests_for_a_key, []),
        (reads_its_own_write, [("write", "a", "new"), ("read", "a", "new")]),
        (changes_it_elsewhere, [("read", "a", "old"), ("read", "b", []), ("write", "c", 1)]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_step_reads_and_writes_only_the_keys_that_its_code_uses(accesses, function, expected):
    assert [row[1:] for row in accesses({"a": "old", "b": []}, function)] == expected


def test_a_property_of_the_state_may_read_any_field(accesses):
    assert [row[2] for row in accesses(Notes(), lambda flow: flow.state.both)] == ["a", "b"]


def test_code_without_source_is_taken_to_read_everything(accesses):
    function = eval(compile("lambda flow: flow.state['a']", "made_up.py", "eval"))
    assert [row[2] for row in accesses({"a": 1, "b": 2}, function)] == ["a", "b"]


def test_parallel_steps_each_own_their_write_in_the_order_that_they_made_them(accesses):
    written, replaced = threading.Event(), threading.Event()

    def slow(flow):
        flow.state.a = "first"
        written.set()
        replaced.wait()

    def quick(flow):
        flow.state.a = "second"

    def both(flow):
        thread = threading.Thread(target=step, args=(slow, flow))
        thread.start()
        written.wait()
        step(quick, flow)
        replaced.set()
        thread.join()

    assert accesses(Notes(), both) == [("slow", "write", "a", "first"), ("quick", "write", "a", "second")]


def test_a_second_store_in_a_trace_has_keys_of_its_own(accesses):
    other = Flow({})
    assert [row[2] for row in accesses({}, assigns, lambda _: assigns(other))] == ["a", "a (2)"]


def test_the_program_gets_the_state_itself(accesses):
    state, got = {"a": 1}, []
    accesses(state, lambda flow: got.extend([flow.state, pickle.dumps(flow.state)]))
    assert got[0] is state and got[1] == pickle.dumps({"a": 1})
