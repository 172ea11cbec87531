import copy
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_trace.analysis.match import compare, find_cut, survival
from handoff_trace.analysis.match.excerpts import find_excerpt_in
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.payloads import parsed
from handoff_trace.spans.payload import OMITTED, OPAQUE
from tests.analysis.ledger.building import Builder

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
pieces = st.sampled_from(
    ["tank", "a", "né", "水", " ", " ", "\n", ".", "...", "…", "[cut]", "\\n", '"', "&amp;", "_", "7"]
)
texts = st.lists(pieces, max_size=40).map("".join) | st.text(max_size=40)
payloads = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "role", "content"]), inner),
    max_leaves=12,
)


def judge(produced, seen):
    return Builder().handoff(produced, seen, consumer="b").step("b", reads=("a",)).findings()


def prose(chance, words):
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=chance.randint(2, 8))) for _ in range(words))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("marker", ["", "...", "…", "[truncated]", "(120 more characters)"])
def test_any_slice_is_found_as_that_cut(seed, marker):
    chance = random.Random(seed)
    text = prose(chance, 80)
    total = len(text)
    for _ in range(30):
        a, b = chance.randint(22, 100), chance.randint(22, 100)
        cases = [("head", text[:a] + marker, a), ("tail", marker + text[-b:], b)]
        cases += [("ends", text[:a] + marker + text[-b:], a + b), ("middle", text[a : total - b], total - a - b)]
        for kept, seen, chars in cases:
            cut = find_cut(text, seen)
            assert (cut.kept, cut.chars) == (kept, chars)


@seeded
@given(payloads)
def test_equal_payloads_give_nothing(value):
    assert compare(value, copy.deepcopy(value)) == []
    assert judge(value, copy.deepcopy(value)) == []
    assert survival(value, value) == 1


@seeded
@given(payloads, payloads)
def test_any_two_payloads_can_be_judged(produced, seen):
    assert all(finding.message.endswith(".") for finding in judge(produced, seen))
    assert 0 <= survival(produced, seen) <= 1


@seeded
@given(payloads, st.randoms(use_true_random=False), st.sampled_from([OMITTED, OPAQUE]))
def test_hiding_parts_of_either_side_never_gives_a_finding(value, chance, marker):
    def hide(part):
        if chance.random() < 0.25:
            return {marker: "hidden"}
        if isinstance(part, dict):
            return {key: hide(item) for key, item in part.items()}
        return [hide(item) for item in part] if isinstance(part, list) else part

    assert judge(hide(value), hide(value)) == []


@seeded
@given(texts.filter(lambda text: "\\" not in text and text.isprintable() and all(ord(c) < 0xD800 for c in text)))
def test_folding_sees_through_escaping(text):
    assert Words(json.dumps(text)).words == Words(repr(text)).words == Words(text).words


def test_json_that_is_nested_too_deeply_to_walk_stays_text():
    text = "[" * 600 + "]" * 600
    assert parsed(text) is text


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: f"Please {text[0].lower()}{text[1:]}",
        lambda text: f"Yesterday {text.partition(' ')[2]}",
        lambda text: f"{text.rpartition(' ')[0]} tomorrow.",
        lambda text: f"Yesterday {text.partition(' ')[2].rpartition(' ')[0]} tomorrow.",
    ],
)
def test_another_first_or_last_word_is_no_cut_at_any_length(edit):
    for seed in range(100):
        text = f"{prose(random.Random(seed), 30).capitalize()}."
        excerpt = find_excerpt_in(Words(text), Words(edit(text)))
        assert excerpt is None or excerpt.sign == "unit"


@seeded
@given(texts)
def test_each_word_is_placed_where_it_stands(text):
    words, position, reached = Words(text), 0, 0
    for word in words.words.split():
        start = words.plain.index(word, reached)
        reached = start + len(word)
        assert [words.in_plain(position), words.in_plain(position + len(word))] == [start, reached]
        position += len(word) + 1


def test_a_long_text_gives_the_same_answers_after_many_misses():
    haystack = Haystack([Words(" ".join(f"tank {number}" for number in range(1000)))])
    assert not any(haystack.holds(f"pump {number}") for number in range(500))
    assert all(map(haystack.contains, ["ank 7 ta", "tank 7 tank 8", " 999 ", "nk"]))
    assert not haystack.contains("tank 7 tank 9 tank")
