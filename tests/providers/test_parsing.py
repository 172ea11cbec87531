import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff_trace.providers.parsing import parse_body
from tests.providers.samples import request_to

LEAVES = st.none() | st.integers(0, 12) | st.text('a"\\]}, é', max_size=3)
VALUES = st.recursive(
    LEAVES, lambda each: st.lists(each, max_size=3) | st.dictionaries(st.text("ab", max_size=1), each)
)


@given(st.lists(st.dictionaries(st.text("ab", max_size=1), VALUES), max_size=3), st.sampled_from([None, 1]))
def test_a_body_is_parsed_as_json_would_whatever_came_before(bodies, indent):
    for body in bodies:
        assert parse_body(json.dumps(body, indent=indent, ensure_ascii=False).encode()) == body


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"a": [1', b'{"a"', b"\xff", b'{"a": ' + b"[" * 100_000])
def test_what_is_no_json_object_gives_none(content):
    assert parse_body(content) is None


def test_a_message_that_an_earlier_request_held_is_parsed_and_converted_once():
    history = [{"role": "user", "content": f"Turn {turn}"} for turn in range(4)]
    first, grown, slid = (
        request_to("/chat/completions", {"model": "m", "messages": part})
        for part in (history[:3], history, history[2:])
    )
    assert first.body["messages"][2] is grown.body["messages"][2] is slid.body["messages"][0]
    assert first.messages[2] is grown.messages[2] is slid.messages[0]
