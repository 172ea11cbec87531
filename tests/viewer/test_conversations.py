"""Conversations, and what prompts are made of."""

from handoff_trace.spans import keys
from tests.viewer import samples
from tests.viewer.driving import LARGE, viewing


async def test_turns_are_grouped_by_conversation_and_show_their_input(store):
    run = samples.chats(store)
    async with viewing(store, run_id=run.id) as viewer:
        rows = [line.split("\t") for line in viewer.app.screen.tasks.as_text().splitlines()[1:]]
        assert [(row[0], row[2]) for row in rows] == [
            ("ann · 1", samples.ALLERGY),
            ("ann · 2", "I like noodles."),
            ("ann · 3", "What shall I cook?"),
            ("bob · 1", "Is it raining?"),
        ]


async def test_what_left_the_context_is_marked_at_its_turn(store):
    run = samples.chats(store)
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("down", "t")
        assert "I like noodles." in viewer.text
        assert "left the prompt" not in viewer.text
        await viewer.press("down")
        assert "✂" in viewer.cursor_line
        assert samples.ALLERGY in viewer.text.partition("left the prompt")[2]


async def test_the_prompts_of_a_long_agent_show_what_was_cleared_and_summarised(store):
    run = samples.long_agent(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("t", "full_stop")
        assert "✂ 1 left" in viewer.cursor_line
        assert "The motor log" in viewer.text
        await viewer.press("full_stop")
        assert "summarised" in viewer.cursor_line
        assert "Do not restart it." in viewer.text
        await viewer.press("full_stop")
        assert "Nothing leaves" in viewer.notices


async def test_a_prompt_names_its_sources_marks_its_gap_and_lists_what_it_lacks(store):
    run = samples.relay(store)
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("t", "end", "enter")
        plan = samples.plan_for("bakery")
        assert "planner" in viewer.cursor_line
        assert f"✗ {60 / len(plan):.0%}" in viewer.cursor_line
        assert f"✂ {len(plan) - 60} characters cut" in viewer.text.replace("\xa0", " ")
        assert "Trouble at the bakery." in viewer.app.screen.sources.as_text().partition("not in it:")[2]


async def test_enter_follows_a_stretch_back_to_its_producer(store):
    run = samples.relay(store)
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("t", "end", "enter", "enter")
        trace, node = viewer.app.screen.view.analysis.trace, viewer.app.screen.view.spans.item.node
        assert trace.name_of(node) == "planner"
        assert "Start with the report from the bakery and put its events in order." in viewer.text


async def test_a_prompt_that_was_not_recorded_whole_is_not_given_the_tokens_of_the_whole(store):
    with samples.Script(store, "run") as run, run.task("ticket"):
        run.call("Add a discount column.", "Done.", attributes={keys.LLM_REBUILT: True})
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("t")
        assert "22 characters" in viewer.text
        assert "≈" not in viewer.text
