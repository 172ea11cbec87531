"""`w`, and the diff of a rewording."""

from tests.viewer import samples
from tests.viewer.driving import viewing


async def test_w_follows_a_search_through_the_trace_of_its_match(store):
    samples.support(store)
    async with viewing(store) as viewer:
        await viewer.press("slash", *"do not refund", "enter")
        viewer.app.screen.hits.go_to(lambda hit: hit.trace_name == "omits")
        await viewer.press("w")
        assert '"do not refund" vanished at summarise' in viewer.text


async def test_w_on_a_wrong_answer_follows_its_expected_values(store):
    run = samples.support(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("w")
        assert '"chargeback" vanished at summarise' in viewer.text
        await viewer.press("down")
        assert 'No step ever had "escalate"' in viewer.text


async def test_an_omission_shows_each_fact_kept_or_lost_and_w_goes_there_and_back(store):
    run = samples.support(store)
    async with viewing(store, run_id=run.id) as viewer:
        viewer.app.screen.faults.go_to(lambda fault: fault.first.kind == "omitted")
        await viewer.press("m", "shift+tab", "enter", "z")
        assert "✓ The lamp of order ORD-4417" in viewer.text
        assert "✗ A chargeback is open" in viewer.text
        await viewer.press("w")
        assert samples.BAN in viewer.cursor_line
        await viewer.press("enter")
        assert "given → reworded" in viewer.text


async def test_w_with_nothing_to_follow_says_how_to_name_a_text(store):
    run = samples.chats(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("w")
        assert "search with / and press w" in " ".join(viewer.text.replace("│", " ").split())
