import random

from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_tui.reports.word_diff import DiffSegment, diff_words

pieces = st.sampled_from(["tank", "a", "né", "水", " ", " ", "\n", ".", "...", "…", "[cut]", "\\n", '"', "_", "7"])
texts = st.lists(pieces, max_size=40).map("".join) | st.text(max_size=40)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(texts, texts, texts, texts)
def test_segments_rejoin_to_both_texts(head, old, new, tail):
    for produced, seen in [(old, new), (head + old + tail, head + new + tail), (head + old + tail, new + old)]:
        segments = diff_words(produced, seen)
        assert "".join(segment.produced for segment in segments) == produced
        assert "".join(segment.seen for segment in segments) == seen
        assert all((segment.kind == "equal") == (segment.produced == segment.seen) for segment in segments)


def test_a_change_shows_as_whole_words_and_a_cut_at_its_character():
    assert diff_words("drain the tank now", "drain the tanks now")[1] == DiffSegment("replaced", "tank", "tanks")
    assert diff_words("drain the tank now", "drain the ta")[1] == DiffSegment("removed", "nk now", "", is_cut=True)


def test_megabytes_are_diffed_exactly():
    chance = random.Random(0)
    text = " ".join("".join(chance.choices("abcdefghijklmnop", k=chance.randint(2, 8))) for _ in range(180_000))
    changed = [s for s in diff_words(text, f"new {text[:500_000]}X{text[500_000:]} end") if s.kind != "equal"]
    assert len(changed) == 3
