"""Graphs in other people's spans, which show each node's input and output and nothing else."""

from tests.analysis.detect.building import PLAN, Builder


def graph(*nodes):
    """Each node is its name, its input and its output, in a superstep of its own."""
    builder = Builder()
    for superstep, (name, given, output) in enumerate(nodes, 1):
        builder.step(name, given, output, superstep=superstep)
    return builder


def rewritten(before, after):
    return graph(("fetch", {}, {"doc": before}), ("trim", {"doc": before}, {"doc": after}), ("use", {"doc": after}, {}))


def test_a_text_cut_inside_a_structure_is_a_loss():
    found = rewritten({"title": "Tank", "body": PLAN}, {"title": "Tank", "body": PLAN[:70]})
    assert found.losses() == [("truncated", "fetch", "use", 70)]
    assert found.findings()[0].key == "doc.body"


def test_a_shortened_list_is_a_note_since_it_may_have_been_filtered():
    findings = rewritten(["leak", "tile", "carpet"], ["leak", "tile"]).findings()
    assert [(f.kind, f.severity) for f in findings] == [("truncated", "note")]


def test_a_loop_that_appends_the_same_entry_doubles_nothing():
    passes = [("poll", {"log": ["polled"] * n, "n": n}, {"log": ["polled"], "n": n + 1}) for n in range(3)]
    assert graph(*passes).losses() == []


def test_a_node_that_returns_its_state_to_an_appending_reducer_doubles_it():
    found = graph(
        ("open", {}, {"log": ["opened"]}),
        ("count", {"log": ["opened"]}, {"log": ["opened"], "n": 1}),
        ("use", {"log": ["opened"] * 2, "n": 1}, {}),
    )
    assert [loss[:3] for loss in found.losses()] == [("duplicated", "open", "use")]
