"""Conversations, and what prompts are made of."""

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
        assert "noodles" in viewer.cursor_line
        assert "left the context of bot" not in viewer.text
        await viewer.press("down")
        assert "✂ 2 trimmed" in viewer.cursor_line
        assert f"▎ {samples.ALLERGY}" in viewer.text.partition("left the context of bot")[2]


async def test_the_prompts_of_a_long_agent_show_where_it_was_shortened_and_summarised(store):
    run = samples.long_agent(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("enter", "c", "full_stop")
        assert "✂ 1 shortened" in viewer.cursor_line
        await viewer.press("full_stop")
        assert "summarised" in viewer.cursor_line
        assert "Do not restart it." in viewer.text
        await viewer.press("full_stop")
        assert "Nothing leaves" in viewer.notices
