from collections import namedtuple
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from handoff_trace.runtime.interventions.values import blank, gathered, replaced, with_write


class Model(BaseModel):
    text: str
    items: list[str]


@dataclass(frozen=True)
class Record:
    text: str


Pair = namedtuple("Pair", "left right")


def test_a_blank_value_keeps_its_type_and_keys():
    value = {"a": "x", "b": [1], "c": Model(text="x", items=["y"]), "d": Record("x"), "e": object()}
    assert blank(value) == {"a": "", "b": [], "c": Model(text="", items=[]), "d": Record(""), "e": None}


def test_a_record_that_is_already_empty_stays_a_record():
    assert blank(Record("")) == Record("")


def test_replacing_reaches_into_containers_and_changes_no_original():
    value = ({"state": Model(text="old", items=["old", "older"])}, Pair("old", Record("old")))
    assert replaced(value, "old", "new") == (
        {"state": Model(text="new", items=["new", "older"])},
        Pair("new", Record("new")),
    )
    assert value[0]["state"].text == "old"


def test_a_value_without_the_old_part_comes_back_itself_even_with_a_cycle():
    value = {"a": "x"}
    value["self"] = value
    assert replaced(value, "old", "new") is value


def test_only_texts_and_lists_can_be_gathered():
    assert [gathered(["a", "b"], "b"), gathered([[1], [2]], [2]), gathered([1, 2], 2)] == ["a\n\nb", [1, 2], None]


@pytest.mark.parametrize(
    ("held", "write", "joins", "both"),
    [
        (None, "vip", False, "vip"),
        ("an old draft", "a new draft", False, "a new draft"),
        ("Tests pass.", "A leak was found.", True, "A leak was found.\n\nTests pass."),
        ("ship", "block", True, "block"),
        (
            [{"content": "b", "id": "7"}],
            [{"content": "a"}, {"content": "b"}],
            True,
            [{"content": "a"}, {"content": "b", "id": "7"}],
        ),
        ({"scores": {"a": 1}}, {"scores": {"b": 2}}, True, {"scores": {"a": 1, "b": 2}}),
    ],
)
def test_a_lost_write_is_put_beside_what_took_its_place(held, write, joins, both):
    assert with_write(held, write, joins=joins) == both
