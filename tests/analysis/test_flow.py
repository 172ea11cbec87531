from types import SimpleNamespace

from handoff_trace.results.flow import INPUT, OUTPUT, Route, flow_of
from handoff_trace.results.outcome import Edge


def outcome(steps, *edges):
    return SimpleNamespace(steps=[SimpleNamespace(name=name) for name in steps], edges=[Edge("id", *e) for e in edges])


def test_a_fan_out_shares_a_layer_and_a_loop_adds_none():
    edges = [(a, b, 1.0, False) for a, b in ("ab", "ac", "bd", "cd", "da", "dd")]
    flow = flow_of([outcome("abcda", *edges)])
    assert flow.layers == (("a",), ("b", "c"), ("d",))
    assert len(flow.routes) == 6


def test_intact_handoffs_do_not_dilute_a_loss():
    flow = flow_of([outcome("ab", ("a", "b", 1.0, False))] * 99 + [outcome("ab", ("a", "b", 0.2, True))])
    assert flow.routes == (Route("a", "b", 0.2, True),)


def test_an_unknown_share_stays_unknown():
    assert flow_of([outcome("ab", ("a", "b", None, False))]).routes[0].survived is None


def test_the_input_reaches_a_middle_step_only_with_a_loss():
    edges = [(None, "a", 1.0, False), ("a", "b", 1.0, False), ("a", None, 1.0, False), ("b", None, 1.0, False)]
    for lossy in (False, True):
        flow = flow_of([outcome("ab", *edges, (None, "b", 0.5, lossy))])
        ends = {(route.producer, route.consumer) for route in flow.routes}
        assert ends == {(INPUT, "a"), ("a", "b"), ("b", OUTPUT), *([(INPUT, "b")] * lossy)}
