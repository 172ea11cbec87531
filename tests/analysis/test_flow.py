from handoff_trace.results.flow import INPUT, OUTPUT, FlowEdge, run_flow
from handoff_trace.results.totals import EdgeTotals, Totals


def flow_of(steps, *edges):
    """Each edge is its producer, its consumer, its share, whether it has a loss, and perhaps that it is reworded."""
    totals = [EdgeTotals(a, b, lossy, any(more), share or 0, share is not None) for a, b, share, lossy, *more in edges]
    return run_flow(Totals(by_step=dict.fromkeys(steps), by_edge=dict(enumerate(totals))))


def test_a_fan_out_shares_a_layer_and_a_loop_adds_none():
    edges = [(a, b, 1.0, False) for a, b in ("ab", "ac", "bd", "cd", "da", "dd")]
    flow = flow_of("abcd", *edges)
    assert flow.layers == (("a",), ("b", "c"), ("d",))
    assert len(flow.routes) == 6


def test_intact_handoffs_do_not_dilute_a_loss():
    flow = flow_of("ab", ("a", "b", 1.0, False), ("a", "b", 0.2, True))
    assert flow.routes == (FlowEdge("a", "b", 0.2, True),)


def test_a_healthy_part_has_no_share():
    assert flow_of("a", (None, "a", 0.38, False)).routes == (FlowEdge(INPUT, "a", None, False),)


def test_a_rewording_shows_its_facts_though_its_text_arrived_whole():
    flow = flow_of("ab", ("a", "b", 1.0, False), ("a", "b", 0.4, False, True))
    assert flow.routes == (FlowEdge("a", "b", 0.4, False, True),)


def test_an_unknown_share_stays_unknown():
    assert flow_of("ab", ("a", "b", None, False)).routes[0].survived is None


def test_the_input_reaches_a_middle_step_only_with_a_loss():
    edges = [(None, "a", 1.0, False), ("a", "b", 1.0, False), ("a", None, 1.0, False), ("b", None, 1.0, False)]
    for lossy in (False, True):
        flow = flow_of("ab", *edges, (None, "b", 0.5, lossy))
        ends = {(route.producer, route.consumer) for route in flow.routes}
        assert ends == {(INPUT, "a"), ("a", "b"), ("b", OUTPUT), *([(INPUT, "b")] * lossy)}
