"""A trace, a value's history and search."""

import json

from handoff_trace.spans import contract, keys
from tests.viewer import samples
from tests.viewer.driving import LARGE, viewing
from tests.viewer.samples import Script, payload, said


async def test_spans_fold_and_unfold_and_left_goes_to_the_parent(store):
    run = samples.single(store)
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("enter", "G")
        assert "chat scripted" in viewer.cursor_line
        await viewer.press("h", "h")
        assert "▸ single" in viewer.cursor_line
        assert "◆" not in viewer.text
        await viewer.press("l")
        assert "◆ chat scripted" in viewer.text
        await viewer.press("g", "space")
        assert len(viewer.app.screen.view.spans.items) == 1


async def test_a_match_stays_in_view_in_a_narrow_terminal(store):
    with Script(store, "a run with a long name") as run, run.task("a task with a long name"):
        run.step("a step with a long name", "Whatever else you do today, never lift the frame by its gutter at all.")
    async with viewing(store) as viewer:
        await viewer.press("slash", *"gutter", "enter")
        assert "its gutter" in viewer.cursor_line


async def test_a_call_reads_as_a_conversation_and_a_shows_its_attributes(store):
    messages = [
        said("system", "Be brief."),
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "1", "name": "tide", "arguments": {"port": "Hull"}}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "high at noon"}]},
    ]
    with Script(store, "agent") as run, run.task("ticket"):
        run.call(messages, "Sail at noon.")
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("enter", "G")
        expected = ["system", "Be brief.", "→ calls tide", "port: Hull", "tool · tide", "high at noon", "Sail at noon."]
        places = [viewer.text.index(text) for text in expected]
        assert places == sorted(places)
        await viewer.press("a")
        assert "gen_ai.request.model: scripted" in viewer.text


async def test_a_replayed_call_takes_its_recorded_time_and_an_untimed_one_is_unknown(store):
    with Script(store, "replay", replayed=True) as run, run.task("ticket"):
        run.step("timed", call=("a", "b", 0, {keys.LLM_SERVED: "replay", keys.LLM_RECORDED_MS: 5000.0}))
        run.step("untimed", call=("c", "d", 0, {keys.LLM_SERVED: "replay"}))
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("enter")
        lines = viewer.text.splitlines()
        assert "replayed" in lines[0]
        assert "5.0 s" in next(line for line in lines if "▾ timed" in line)
        assert "unknown" in next(line for line in lines if "▾ untimed" in line)


async def test_each_attempt_shows_with_the_fields_that_it_missed(store):
    problems = [{"path": "sources", "message": "is required", "missing": True}]
    broken = {contract.NAME: "Research", contract.RESULT: "retried", **payload(contract.PROBLEMS, problems)}
    with Script(store, "chain") as run, run.task("topic"):
        run.step("research", "tides", {"summary": "Twice a day."}, attributes=broken | {keys.STEP_ATTEMPT: 1})
        met = {contract.NAME: "Research", contract.RESULT: "met", keys.STEP_ATTEMPT: 2}
        run.step("research", "tides", {"summary": "Twice a day.", "sources": ["almanac"]}, attributes=met)
    async with viewing(store, (200, 60), run_id=run.id) as viewer:
        await viewer.press("enter")
        assert "attempt 2 ✓ met Research" in viewer.text
        spans = viewer.app.screen.view.spans
        spans.go_to(lambda branch: getattr(branch.node, "attempt", None) == 1)
        await viewer.until("missing  `sources` is required")
        spans.go_to(lambda branch: branch.id.endswith(":contract"))
        await viewer.press("enter")
        assert "held back by the contract Research" in viewer.text


async def test_v_on_a_diff_lists_its_value_with_the_share_that_arrived(store):
    samples.relay(store)
    async with viewing(store) as viewer:
        await viewer.press("n", "v")
        assert "planner" in viewer.cursor_line
        assert "→ executor ✗ 42%" in viewer.text


async def test_a_match_opens_at_its_place_in_a_long_payload(store):
    with Script(store, "long") as run, run.task("ticket"):
        run.step("reader", "filler line\n" * 5000 + 'the "Needle" is here\n' + "filler line\n" * 100)
    async with viewing(store) as viewer:
        await viewer.press("slash", *'"needle', "enter")
        assert "1 span" in viewer.text
        await viewer.press("enter")
        assert 'the "Needle" is here' in viewer.text
        await viewer.press("escape", "slash", *"haystack", "enter")
        assert "No payload holds that text" in viewer.text


async def test_users_names_stay_text_on_every_screen(store):
    name = "[/b]\x1b[2J[@click=app.quit]x"
    for minute in (0, 1):
        with Script(store, name, minute=minute, model=name) as run, run.task(name, name, {name: [name]}, error=name):
            run.step(name, {name: name}, name, call=([said(name, name)], name))
            run.handoff(name, name, name * 9, name * 3, key=name, attributes={keys.FILE: name, keys.BOUNDARY: name})
    tour = [[], ["c"], ["enter"], ["escape", "escape", "enter"], ["enter", "G"], ["a"], ["v"], ["n"], ["o"]]
    async with viewing(store, LARGE) as viewer:
        for presses in (*tour, ["slash", *"[/b]", "enter"]):
            await viewer.press(*presses)
            assert "[/b]␛[2J" in viewer.text, presses
            assert "\x1b" not in viewer.text + viewer.notices, json.dumps(presses)
