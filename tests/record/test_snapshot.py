import collections
import dataclasses
import datetime
import enum
import io
import json
import types
from typing import NamedTuple

import numpy
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage
from openai.types.chat import ChatCompletionMessage

from handoff_trace.record import snapshot as module
from handoff_trace.record.snapshot import payload_attributes, snapshot
from handoff_trace.spans.payload import is_unknown


class Colour(enum.Enum):
    RED = "red"


class Pair(NamedTuple):
    left: int
    right: int


@dataclasses.dataclass(slots=True)
class Plan:
    steps: list
    later: int = dataclasses.field(init=False)


class Model(pydantic.BaseModel, extra="allow"):
    name: str
    key: pydantic.SecretStr | None = None


class Slotted:
    __slots__ = ("_hidden", "shown", "unset")

    def __init__(self):
        self.shown, self._hidden = 1, 2


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ((1, [2.5, None, True]), [1, [2.5, None, True]]),
        ({3, 1, 2}, [1, 2, 3]),
        ({1: "a", "1": "b", (1, 2): "c", Colour.RED: "d"}, {"1'": "a", "1": "b", "[1,2]": "c", "red": "d"}),
        ([float("nan"), float("-inf")], ["nan", "-inf"]),
        (Pair(1, 2), {"left": 1, "right": 2}),
        (Plan([Colour.RED]), {"steps": ["red"]}),
        (Model(name="n", more=1), {"name": "n", "key": None, "more": 1}),
        (pydantic.RootModel[list[int]]([1]), [1]),
        (Slotted(), {"shown": 1}),
        (types.SimpleNamespace(a=1), {"a": 1}),
        (collections.deque([1]), [1]),
        (collections.ChainMap({"a": 1}, {"a": 2, "b": 3}), {"a": 1, "b": 3}),
        ({"a": 1}.values(), [1]),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (ValueError("no", 3), {"exception": "ValueError", "args": ["no", 3]}),
        ("café au lait".encode(), {"$utf8": "café au lait"}),
        (b"\x89PNG\0", {"$base64": "iVBORwA="}),
        (numpy.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        ([numpy.float32(0.5), numpy.int64(3), numpy.bool_(True), numpy.float64(2)], [0.5, 3, True, 2.0]),
        (AIMessage("hi", id="1", response_metadata={"model": "m"}), {"content": "hi", "type": "ai", "id": "1"}),
        (
            ToolMessage("", tool_call_id="7", id="2"),
            {"content": "", "type": "tool", "id": "2", "tool_call_id": "7", "status": "success"},
        ),
        (ChatCompletionMessage(role="assistant", content="hi"), {"content": "hi", "role": "assistant"}),
    ],
)
def test_a_value_becomes_plain_json(value, expected):
    assert json.loads(json.dumps(snapshot(value), allow_nan=False)) == expected


def test_a_pydantic_secret_is_not_opened():
    assert "hunter2" not in json.dumps(snapshot(Model(name="n", key="hunter2")))


def test_nothing_is_consumed():
    numbers, file, lazy = iter([1, 2]), io.StringIO("text"), collections.defaultdict(list)
    copy = snapshot([numbers, (n for n in [1]), file, lazy])
    assert [is_unknown(item) for item in copy] == [True, True, True, False]
    assert (list(numbers), file.read(), lazy) == ([1, 2], "text", {})


@pytest.mark.parametrize("base", [object, dict, list, tuple, set, str, int, float, collections.deque])
def test_none_of_a_values_own_code_is_run(base):
    calls = []

    def trap(*args):
        calls.append(args)
        raise SystemExit

    names = "__getattribute__ __iter__ __len__ __repr__ __str__ __eq__ __bool__ __getitem__ __float__ items keys copy"
    hostile = type("Hostile", (base,), dict.fromkeys(names.split(), trap) | {"lazy": property(trap)})()
    payload_attributes("key", {"value": hostile})
    payload_attributes("key", hostile)
    assert not calls


def test_a_cycle_is_marked_and_a_shared_value_is_not():
    shared = [1]
    value = {"a": shared, "b": shared}
    value["self"] = value
    assert snapshot(value) == {"a": [1], "b": [1], "self": {"$omitted": "a cycle"}}


def test_references_that_would_blow_up_are_omitted_and_their_neighbours_kept():
    bomb = ["x" * 10]
    for _ in range(80):
        bomb = [bomb, bomb]
    copy = snapshot({"bomb": bomb, "plan": "kept"})
    assert copy == {"bomb": {"$omitted": "over the limit of 67,108,864 characters"}, "plan": "kept"}


def test_each_limit_leaves_a_marker_that_analysis_takes_for_unknown(monkeypatch):
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert "nested over 100 levels deep" in payload_attributes("key", deep)["key"]
    assert is_unknown(snapshot(numpy.zeros((1000, 1000))))
    monkeypatch.setattr(module, "MAX_CHARS", 100)
    stored = payload_attributes("key", "x" * 101)
    assert stored["key_type"] == "json"
    assert is_unknown(json.loads(stored["key"]))


def test_plain_objects_are_followed_two_levels():
    box = types.SimpleNamespace
    assert snapshot(box(a=box(b=box(c=1)))) == {"a": {"b": {"$opaque": "types.SimpleNamespace"}}}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(JSON)
def test_json_is_copied_exactly(value):
    assert json.dumps(snapshot(value)) == json.dumps(value)
