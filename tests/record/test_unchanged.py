import numpy
import pytest
from langchain_core.messages import AIMessage, HumanMessage

from handoff_trace.record.snapshot import snapshot

TEXT = "Turn {} of a conversation that is long enough for its copy to be kept. " * 2


def as_dict(turn):
    return {"role": "user", "content": TEXT.format(turn, turn), "notes": []}


def as_model(turn):
    return HumanMessage(TEXT.format(turn, turn), id=f"turn-{turn}", notes=[])


def as_either(turn):
    return (as_dict if turn % 3 else as_model)(turn)


def settled(history):
    """Its copy, once it has been met often enough to be compared in one go."""
    return [snapshot(history) for _ in range(3)][-1]


def notes_of(message):
    return message["notes"] if isinstance(message, dict) else message.notes


@pytest.mark.parametrize("make", [as_dict, as_model, as_either])
class TestAConversation:
    def test_that_grows_keeps_its_copies(self, make):
        before = settled(history := list(map(make, range(9))))
        after = snapshot([make(20), *history, make(9)])
        assert all(new is old for new, old in zip(after[1:-1], before, strict=True))
        assert [after[0]["content"], after[-1]["content"]] == [TEXT.format(20, 20), TEXT.format(9, 9)]

    @pytest.mark.parametrize("place", [0, 4, 8])
    def test_shows_a_change_in_place(self, make, place):
        before = settled(history := list(map(make, range(9))))
        notes_of(history[place]).append("edited")
        after = snapshot(history)
        assert [copy.get("notes", []) for copy in after] == [["edited"] * (turn == place) for turn in range(9)]
        assert not before[place].get("notes")

    def test_shows_what_was_taken_out(self, make):
        before = settled(history := list(map(make, range(9))))
        assert snapshot(history[:5]) == before[:5]
        assert snapshot(history[:3] + history[4:]) == before[:3] + before[4:]

    def test_may_come_to_hold_what_cannot_be_compared(self, make):
        history = list(map(make, range(9)))
        notes_of(history[4]).append(1)
        settled(history)
        notes_of(history[4])[0] = numpy.array([1, 2])
        assert snapshot(history)[4]["notes"] == [[1, 2]]


def test_an_item_is_copied_once_and_again_when_it_changes_in_place():
    history = [as_dict(0), HumanMessage("x" * 200), as_dict(2), {"n": [1], "text": "y" * 200}]
    first, second = snapshot(history), snapshot(history)
    assert all(a is b for a, b in zip(first, second, strict=True))
    history[1].additional_kwargs["seen"] = True
    history[2]["text"] = history[2].pop("content")
    history[3]["n"].append(numpy.arange(2))
    third = snapshot(history)
    assert third[0] is first[0]
    assert (third[1]["additional_kwargs"], list(third[2])) == ({"seen": True}, ["role", "notes", "text"])
    assert (third[3]["n"], first[3]["n"]) == ([1, [0, 1]], [1])


def test_a_message_that_is_built_anew_under_its_id_is_copied_again_only_if_it_differs():
    def loaded(last="c", kind=HumanMessage, **extra):
        return [HumanMessage("a" * 200, id="a"), kind("b" * 200, id="b", **extra), HumanMessage(last * 200, id="c")]

    first = snapshot(loaded())
    assert all(a is b for a, b in zip(first, snapshot(loaded()), strict=True))
    assert snapshot(loaded("d"))[2]["content"] == "d" * 200
    assert snapshot(loaded(mood="calm"))[1]["mood"] == "calm"
    assert snapshot(loaded(kind=AIMessage))[1]["type"] == "ai"
