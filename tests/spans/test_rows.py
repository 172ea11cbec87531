import dataclasses
import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handoff_trace.spans.payload import OMITTED, UNRECORDED, is_unknown, read_json, read_payload
from handoff_trace.spans.rows import to_lines
from handoff_trace.spans.span import Event, Link
from handoff_trace.store.reader import Store
from tests.store.samples import span, write

KEYS = st.text(max_size=4) | st.sampled_from(["$bytes", "$float", "$map"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=6,
)
MAPS = st.dictionaries(KEYS, VALUES, max_size=3)


def stored(store, spans):
    write(store, spans, fold=True)
    return [each for trace in store.traces("r") for each in trace]


@settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(maps=st.lists(MAPS, min_size=10, max_size=10), text=st.text(), copies=st.sampled_from([1, 10]))
def test_any_otlp_value_comes_back_with_its_type(tmp_path_factory, maps, text, copies):
    spans = [
        span(
            number,
            name=text,
            status="error",
            status_message=text,
            attributes=values,
            resource=values,
            events=(Event(text, 2**63, values, {"dropped_attributes_count": 1}),),
            links=(Link("ab", "cd", values, {"flags": 1}),),
            extra={"trace_state": text},
        )
        for number, values in enumerate(maps * copies)
    ]
    # repr tells 1 from 1.0 and True, and finds NaN equal to itself.
    assert repr(stored(Store(tmp_path_factory.mktemp("store")), spans)) == repr(spans)


@pytest.mark.parametrize("count", [1, 100])
def test_what_otlp_cannot_hold_is_spelled_out(store, count):
    odd = span(0, name="a\ud800", attributes={"k\udc80": ["\udfff", 2**64], "tuple": (1, 2)})
    spelled = span(0, name="a\\ud800", attributes={"k\\udc80": ["\\udfff", str(2**64)], "tuple": [1, 2]})
    assert stored(store, [odd] * count) == [spelled]


def test_a_line_is_one_line_whatever_the_text_holds():
    (line,) = to_lines([span(0, text="a\nb\r\u2028\0")], "0").splitlines()
    assert json.loads(line)["attributes"]["handoff.output"] == "a\nb\r\u2028\0"


def test_a_large_batch_is_written_alike_with_and_without_pydantic(monkeypatch):
    spans = [dataclasses.replace(span(number), attributes={"é": [1.5, b"x", None]}) for number in range(100)]
    quick = to_lines(spans, "0")
    monkeypatch.setitem(sys.modules, "pydantic_core", None)
    assert to_lines(spans, "0") == quick


def test_a_payload_is_text_unless_it_is_typed_as_json():
    assert read_payload({"p": "[1]"}, "p") == "[1]"
    assert read_payload({"p": "[1]", "p_type": "json"}, "p") == [1]
    assert read_payload({"p": "null", "p_type": "json"}, "p") is None
    assert read_payload({}, "p") is UNRECORDED


@pytest.mark.parametrize("text", ['{"cut": "her', "[" * 100_000])
def test_json_that_cannot_be_read_is_unknown_and_keeps_its_text(text):
    value = read_json(text)
    assert (is_unknown(value), value["text"], OMITTED in value) == (True, text, True)


def test_an_escaped_lone_surrogate_is_read_as_text_that_can_be_printed():
    assert read_json('["\\ud800", "\\ud83d\\ude42"]') == ["\\ud800", "🙂"]
