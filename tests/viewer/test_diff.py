"""The diff screen, and the pages behind it."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED
from handoff_tui.viewer.pages.code import Code
from handoff_tui.viewer.pages.handoff import is_whole
from handoff_tui.viewer.pages.payload_diff import payload_diff
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.values import keyword_pattern
from tests.viewer import samples
from tests.viewer.driving import LARGE, text_of, viewing
from tests.viewer.samples import Script, payload


def marked(layout, role):
    return [text for y in range(layout.height) for text, roles in layout.line(y) if roles == role]


def test_only_the_changed_words_are_marked():
    layout = payload_diff("Ship nine crates to Hull today", "Ship ten crates to Hull today", Sides(100))
    assert (marked(layout, "removed"), marked(layout, "added")) == (["nine"], ["ten"])


@pytest.mark.parametrize(
    ("seen", "produced_side"),
    [("Load the cra", "Load the cra✂tes and sail at noon"), ("and sail at noon", "Load the crates ✂and sail at noon")],
)
def test_a_cut_is_marked_at_its_character(seen, produced_side):
    assert produced_side.replace("✂", "\xa0✂\xa0") in text_of(
        payload_diff("Load the crates and sail at noon", seen, Sides(100))
    )


def test_lost_keywords_are_picked_out_in_any_case():
    sides = Sides(100, keywords=keyword_pattern(["winch"]))
    assert marked(payload_diff("Look at the deck. The Winch broke.", "Look at the deck.", sides), "keyword") == [
        "Winch"
    ]


def test_a_key_tree_shows_what_is_missing_changed_and_doubled():
    produced = {"kept": 1, "gone": {"why": "late"}, "count": 5, "log": ["a", "b"]}
    seen = {"kept": 1, "count": "5", "log": ["a", "b", "a", "b"]}
    rows = [
        [side.strip() for side in line.split("│")]
        for line in text_of(payload_diff(produced, seen, Sides(80))).splitlines()
    ]
    assert ["kept: 1", "kept: 1"] in rows
    assert ["− gone:", "✗ gone missing"] in rows
    assert ["− 5", '+ "5"'] in rows
    assert ["", "↑ 2 items delivered twice"] in rows


def test_a_side_that_was_not_recorded_is_not_shown_as_lost():
    layout = payload_diff("the whole plan", UNRECORDED, Sides(80))
    assert "(not recorded)" in text_of(layout)
    assert not marked(layout, "removed")


_WORDS = st.lists(st.sampled_from(["tide", "錨", "👩‍🚀", "[/x]", " ", "\n", "\t", "x" * 50]), max_size=60).map("".join)
_PAYLOADS = st.recursive(
    _WORDS | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner), max_leaves=8
)


@settings(deadline=None, max_examples=150)
@given(_PAYLOADS, _PAYLOADS, st.integers(40, 120), st.booleans())
def test_no_line_of_a_diff_is_too_wide_or_cut(produced, seen, width, unified):
    text = text_of(payload_diff(produced, seen, Sides(width, unified, collapsed=False)))
    assert "…" not in text
    assert max(map(cell_len, text.split("\n"))) <= width


@settings(deadline=None, max_examples=150)
@given(_WORDS.filter(bool), _WORDS.filter(bool), st.integers(40, 120))
def test_side_by_side_each_text_can_be_read_whole(produced, seen, width):
    layout = payload_diff(produced, seen, Sides(width, collapsed=False))
    sides = ["", ""]
    for line in map(layout.line, range(layout.height)):
        rule = line.index((" │ ", "faint"))
        for side, pieces in enumerate((line[:rule], line[rule + 1 :])):
            sides[side] += "".join(text for text, role in pieces if role in ("", "removed", "added"))
    for shown, text in zip(sides, (produced, seen), strict=True):
        assert "".join(shown.replace("␊", "").replace("␉", "").split()) == "".join(text.split())


async def test_equal_stretches_collapse_and_the_changes_can_be_stepped_through(store):
    lines = [f"Entry {number} of the log." for number in range(300)]
    edited = [line.replace("Entry 100 ", "Note 100 ").replace("Entry 200 ", "Note 200 ") for line in lines]
    samples.one_handoff(store, "\n".join(lines), "\n".join(edited))
    async with viewing(store, LARGE) as viewer:
        await viewer.press("enter", "enter", "G", "enter")
        assert viewer.text.count("f expands") == 3
        assert "Note 100" in viewer.text and "Note 200" in viewer.text
        await viewer.press("f")
        assert "Note 100" in viewer.text and "Entry 110" in viewer.text
        await viewer.press("full_stop")
        assert "Note 200" in viewer.text
        await viewer.press("comma")
        assert "Note 100" in viewer.text


async def test_a_merge_shows_every_writer_and_who_survived(store):
    writes = ["The lock is weak.", "The roof leaks badly.", "All is well."]
    samples.one_handoff(store, writes, writes[2], producers=["doors", "roof", "yard"])
    async with viewing(store, LARGE) as viewer:
        await viewer.press("n")
        for text in ("✗ doors", "✗ roof", "✓ yard survived", "− The lock is weak.", "− The roof leaks badly."):
            assert text in viewer.text


def test_a_list_that_a_merge_extended_is_whole_and_one_that_it_cut_is_not():
    assert is_whole({"found": ["lock", "roof"]}, {"found": ["yard", "lock", "roof"]})
    assert not is_whole(["lock", "roof"], ["yard", "lock"])
    assert not is_whole([], ["yard"])


async def test_a_long_path_keeps_its_file_and_line(store):
    source = f"/{'deep/' * 30}agent.py:21"
    samples.one_handoff(store, "Drain the tank before you open it.", "Drain the ta")
    async with viewing(store) as viewer:
        await viewer.press("n")
        viewer.app.screen.diff.retitle("", source)
        await viewer.until("deep/agent.py:21")


async def test_the_hops_lead_from_the_step_to_its_prompt(store):
    plan = samples.plan_for("bakery")
    with Script(store, "prompt") as run, run.task("ticket"):
        run.step("planner", "report", plan)
        run.step("executor", {"plan": plan}, "done", call=(f"Follow this plan: {plan[:70]}\nAnswer now.", "done"))
    async with viewing(store, LARGE) as viewer:
        await viewer.press("n")
        assert "[✗ produced → prompted]" in viewer.text
        assert "produced by planner" in viewer.text and "✂" in viewer.text
        # The step received the plan whole, so two equal panes are not offered.
        assert "→ received" not in viewer.text
        await viewer.press("left")
        assert "Answer now." in viewer.text


async def test_the_source_line_and_a_followed_reference_stand_beside_the_diff(store, tmp_path):
    source = tmp_path / "pipeline.py"
    source.write_text("import os\nhint = plan[:20]\nsend(hint)\n")
    os.utime(source, (0, 0))
    attributes = {keys.FILE: str(source), keys.LINE: 2, **payload(keys.REFERENCE, "store://plans/7")}
    samples.one_handoff(store, samples.plan_for("bakery"), samples.plan_for("bakery")[:20], attributes=attributes)
    async with viewing(store, LARGE) as viewer:
        await viewer.press("n")
        assert "▸ 2  hint = plan[:20]" in viewer.text
        assert "1  import os" in viewer.text and "3  send(hint)" in viewer.text
        assert "store://plans/7" in viewer.text
        source.write_text("import os\nsomething_else()\n")
        await viewer.press("n")
        assert "something_else" not in viewer.text


def test_a_recorded_line_is_shown_alone_once_its_file_has_other_code_there(tmp_path):
    source = tmp_path / "app.py"
    source.write_text("def ask(plan):\n\n    hint = plan[:20]\n    send(hint)\n")
    code = Code(f"{source}:3", 0, "hint = plan[:20]", "plan[:20]")
    assert text_of(code.layout(40, around=1)) == "▸ 3  hint = plan[:20]\n  4  send(hint)"
    source.write_text("def ask(plan):\n    send(plan)\n    log(plan)\n")
    assert text_of(code.layout(40, around=1)) == "▸ 3  hint = plan[:20]"


async def test_a_five_megabyte_line_can_be_read_to_its_end(store):
    text = "0123456789" * 500_000 + "[/INST]錨\x1b[31m👍END"
    samples.one_handoff(store, text, text[:60])
    async with viewing(store) as viewer:
        await viewer.press("n", "G")
        left = "".join(line[4:].split("│")[0].strip() for line in viewer.text.splitlines() if line.startswith("│ −"))
        assert left.endswith("789[/INST]錨␛[31m👍END")


async def test_brackets_step_through_the_handoffs_of_the_trace(store):
    with Script(store, "two") as run, run.task("ticket"):
        run.handoff("a", "b", samples.plan_for("bakery"), samples.plan_for("bakery")[:30])
        run.handoff("b", "c", "intact", "intact")
    async with viewing(store) as viewer:
        await viewer.press("n", "right_square_bracket")
        assert "Arrived whole" in viewer.text
        await viewer.press("t")
        assert "b → c" in viewer.cursor_line


@pytest.mark.parametrize("kept", [200, 340, 370])
async def test_a_small_screen_opens_with_the_cut_in_sight(store, kept):
    text = " ".join(f"Entry {number} of the log." for number in range(30))
    samples.one_handoff(store, text, text[:kept], attributes={keys.FILE: "app.py", keys.LINE: 2})
    async with viewing(store) as viewer:
        await viewer.press("n")
        assert "✂" in viewer.text
        assert viewer.app.screen.diff.size.height >= 11
