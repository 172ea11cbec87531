"""A function that a model asks for by name is a tool span, and behaves as it did."""
# ruff: noqa: E501

import pytest

from handoff_trace.model.trace import Tool

LOOP = """
def loop(run):
    history = [{"role": "user", "content": "Where is order 7?"}]
    history.append(ask(history, tool_call("lookup", order=7)))
    ask([*history, {"role": "tool", "tool_call_id": "call-1", "content": run(order=7)}])
"""
HOLDERS = {
    "function": "def lookup(order): return 'In the van.'\nloop(lookup)",
    "method": "class Shop:\n    def lookup(self, order): return 'In the van.'\nloop(Shop().lookup)",
    "closure": "def make(at):\n    def lookup(*, order): return at\n    return lookup\nloop(make('In the van.'))",
    "decorated": "import functools\n@functools.cache\ndef lookup(order): return 'In the van.'\nloop(lookup)",
    "async": "import asyncio\nasync def lookup(order): return 'In the van.'\nloop(lambda **k: asyncio.run(lookup(**k)))",
    "table": "def find_order(order): return 'In the van.'\nTOOLS = {'lookup': find_order}\nloop(TOOLS['lookup'])",
    "marked": "@ht.tool\ndef lookup(order): return 'In the van.'\nloop(lookup)",
}


def tools_of(project):
    return [node for trace in project.traces() for node in trace.nodes if isinstance(node, Tool)]


@pytest.mark.parametrize("holder", HOLDERS)
def test_it_is_one_span_wherever_the_program_holds_it(project, holder):
    project.write(LOOP + HOLDERS[holder]).exec()
    assert [(tool.name, tool.input, tool.output) for tool in tools_of(project)] == [
        ("lookup", {"order": 7}, "In the van.")
    ]


def test_on_a_librarys_own_thread_it_is_in_the_trace_of_the_call_that_asked(project):
    source = """
import threading
def lookup(order): return 'In the van.'
def elsewhere(order):
    done = []
    (worker := threading.Thread(target=done.extend, args=[map(lookup, [order])])).start()
    worker.join()
    return done[0]
loop(elsewhere)
"""
    project.write(LOOP + source).exec()
    [trace] = project.traces()
    assert [node.call_id for node in trace.nodes if isinstance(node, Tool)] == ["call-1"]


def test_it_is_a_tool_only_while_a_model_waits_for_it(project):
    source = "def lookup(order): return 'In the van.'\ncode = lookup.__code__\nlookup(1)\nloop(lookup)\nlookup(2)\n"
    project.write(LOOP + source + "assert lookup.__code__ is code").exec()
    assert [tool.input for tool in tools_of(project)] == [{"order": 7}]


def test_its_errors_signature_and_source_are_as_unwatched(project):
    source = """
def lookup(order: int, deep=False):
    raise KeyError(order)
def run(order):
    import inspect, traceback
    print(inspect.signature(lookup), inspect.getsource(lookup))
    for attempt in (lambda: lookup(order), lambda: lookup(number=order)):
        try:
            attempt()
        except Exception:
            print(traceback.format_exc())
    return "It failed."
loop(run)
"""
    project.write(LOOP + source)
    assert project.exec(flags=["--no-watch"]).stdout == project.exec().stdout
    assert [(tool.status, tool.error) for tool in tools_of(project)] == [("failed", "KeyError: 7")]
