from handoff_trace.results.keywords import lost_keywords


def test_a_field_is_lost_when_a_keyword_was_produced_and_none_arrived():
    expected = {"cause": ["winch", "cable"], "place": ["harbour", "dock"], "fix": ["replaced"]}
    lost = lost_keywords(expected, {"plan": "At the dock of the harbour the Winch broke."}, "At the dock")
    assert lost == {"cause": ["winch"]}
