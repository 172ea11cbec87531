from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_trace.spans.payload import UNRECORDED
from handoff_tui.viewer.pages.payload_diff import pair_members


def kinds(produced, seen):
    return [(pair.name, pair.kind) for pair in pair_members(produced, seen)]


def test_keys_are_paired_by_name_and_a_change_of_type_is_a_change():
    expected = [("a", "equal"), ("b", "changed"), ("c", "dropped"), ("d", "added")]
    assert kinds({"a": 1, "b": 1, "c": None}, {"d": 1, "b": True, "a": 1}) == expected


def test_an_item_missing_from_the_middle_leaves_the_rest_equal():
    assert kinds(["a", "b", "c"], ["a", "c"]) == [(0, "equal"), (1, "dropped"), (2, "equal")]


def test_a_second_copy_is_duplicated_and_a_moved_item_is_not():
    assert [kind for _, kind in kinds(["a"], ["a", "a"])].count("duplicated") == 1
    assert "duplicated" not in dict(kinds(["a", "b", "c"], ["b", "c", "a"])).values()


def test_a_list_and_a_dict_have_no_members_in_common():
    assert pair_members([1], {"a": 1}) is None


@settings(deadline=None)
@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)))
def test_every_item_of_both_lists_is_paired_once_and_in_order(produced, seen):
    pairs = pair_members(produced, seen)
    assert [pair.produced for pair in pairs if pair.produced is not UNRECORDED] == produced
    assert [pair.seen for pair in pairs if pair.seen is not UNRECORDED] == seen
