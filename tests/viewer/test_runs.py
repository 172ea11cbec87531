"""The list of runs, and one run."""

import json
import subprocess
import sys

import pytest

from handoff_runners.demo import recorded_job
from handoff_runners.harness import Observer, recording, run_job
from handoff_runners.pipelines import find_pipeline
from handoff_trace.errors import ServiceError
from handoff_trace.results.ablation.arm import Arm, fault_name
from handoff_trace.results.reader import Results
from handoff_trace.spans import keys
from handoff_tui.wording import duration
from tests.viewer import samples
from tests.viewer.driving import LARGE, viewing
from tests.viewer.samples import Script


def names(viewer):
    return [row.run.name for row in viewer.app.home.runs.items]


async def test_runs_sort_by_key_and_by_a_click_on_a_title(store):
    samples.relay(store, "beta", cut=["bakery"], minute=1)
    samples.relay(store, "gamma", cut=samples.FAULTS, minute=2)
    samples.relay(store, "alpha", cut=[], minute=3)
    async with viewing(store, LARGE) as viewer:
        assert names(viewer) == ["alpha", "gamma", "beta"]
        await viewer.press("s", "s")
        assert names(viewer) == ["alpha", "beta", "gamma"]
        await viewer.press("S")
        assert names(viewer) == ["gamma", "beta", "alpha"]
        await viewer.pilot.click(offset=(viewer.text.splitlines()[2].index("accuracy"), 2))
        await viewer.settle()
        assert names(viewer) == ["alpha", "beta", "gamma"]
        assert "accuracy ▾" in viewer.text
        assert "alpha" in viewer.cursor_line


async def test_the_filter_narrows_the_list_and_escape_clears_it(store):
    samples.single(store)
    samples.relay(store, replayed=True)
    async with viewing(store) as viewer:
        await viewer.press("f", *"sin")
        assert names(viewer) == ["single"]
        await viewer.press("x")
        assert "No run matches" in viewer.text
        await viewer.press("escape", "f", *"replayed", "enter")
        assert names(viewer) == ["relay"]
        await viewer.press("escape")
        assert names(viewer) == ["relay", "single"]


async def test_a_click_moves_the_cursor_and_a_second_opens(store):
    samples.single(store)
    samples.relay(store)
    async with viewing(store) as viewer:
        await viewer.pilot.click(offset=(6, 4))
        await viewer.settle()
        assert "single" in viewer.cursor_line
        await viewer.pilot.click(offset=(6, 4))
        await viewer.until("handoff-trace › single")
        await viewer.pilot.click(offset=(2, 23))
        await viewer.until("✂")


async def test_an_empty_store_says_what_to_do_and_shows_the_first_run_that_comes(store):
    async with viewing(store) as viewer:
        assert "handoff-trace demo" in viewer.text
        await viewer.press("n", "enter", "c", "x", "y", "down")
        assert not store.folder.exists()
        samples.single(store)
        await viewer.until("› single")


async def test_a_new_run_and_new_tasks_leave_the_cursor_where_it_is(store):
    samples.single(store)
    async with viewing(store) as viewer:
        with Script(store, "growing", minute=9) as run:
            for name in ("first", "second"):
                with run.task(name, "input"):
                    pass
            await viewer.until("● running")
            assert "single" in viewer.cursor_line
            await viewer.press("up", "enter")
            await viewer.until("2 tasks")
            await viewer.press("down")
            with run.task("third", "input"):
                pass
            await viewer.until("3 tasks")
            assert "second" in viewer.cursor_line
        await viewer.until(lambda: "running" not in viewer.text)


async def test_a_run_that_cannot_be_read_says_so_and_leaves_the_others_usable(store, monkeypatch):
    samples.single(store)
    broken, summarise = samples.relay(store), Results.summary

    def failing(results, run, *args, **options):
        if run.id == broken.id:
            raise ServiceError("The disk is gone.")
        return summarise(results, run, *args, **options)

    monkeypatch.setattr(Results, "summary", failing)
    async with viewing(store) as viewer:
        assert "This run cannot be read: The disk is gone." in viewer.text
        await viewer.press("down")
        assert "6/6" in viewer.cursor_line


async def test_a_killed_run_names_the_step_that_it_was_in(store):
    run = Script(store, "killed")
    with run.task("ticket", "input", ends=False):
        run.step("fetch", "a", "b")
        run.step("ponder", "b", ends=False)
    run.journal.close()
    async with viewing(store) as viewer:
        assert "■ interrupted" in viewer.text
        await viewer.press("enter")
        assert "■ never ended in ponder" in viewer.text


async def test_failed_and_paused_tasks_say_where(store):
    with Script(store, "mixed") as run:
        with run.task("broken", "input", error="KeyError: 'plan'"):
            run.step("executor", "a", error="KeyError: 'plan'")
        with run.span("step", "graph", {keys.STATE: json.dumps({"resumed": True})}):
            run.step("approve", "a", "b", attributes={keys.STEP_ATTEMPT: 2})
        with run.span("task", "waiting", {keys.STATUS: "paused"}):
            run.step("approve", "a", attributes={keys.STATUS: "paused"})
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        assert "! failed in executor: KeyError: 'plan'" in viewer.text
        assert "‖ paused in approve" in viewer.text
        await viewer.press("down", "enter")
        assert "graph resumed" in viewer.text and "approve attempt 2" in viewer.text


async def test_a_run_without_payloads_is_not_called_free_of_loss(store):
    with Script(store, "bare") as run, run.task("ticket"):
        run.step("planner")
    async with viewing(store) as viewer:
        assert "unknown" in viewer.cursor_line
        assert "No payloads were recorded" in viewer.text
        await viewer.press("enter")
        assert "nothing compared" in viewer.text
        assert "no losses" not in viewer.text.lower()


async def test_arms_stand_under_their_parent_and_their_verdicts_on_its_screen(store):
    parent = samples.relay(store)
    samples.single(store, minute=2)
    results = Results(store)
    cut = results.summary(results.select([parent.id])[0]).faults[0].first
    arm = Arm("whole:plan", "whole", "planner", "executor", "plan", undoes=(fault_name(cut),))
    samples.relay(store, "whole:plan", cut=[], minute=3, parent=parent.id, settings=json.dumps(arm.settings(0.1)))
    async with viewing(store, LARGE) as viewer:
        assert names(viewer) == ["single", "relay", "whole:plan"]
        assert "╰ whole:plan" in viewer.text
        await viewer.press("down", "enter")
        assert "Did it matter?" in viewer.text
        assert "· 6/6 · +33 points" in viewer.text
        assert "−33 points" in next(line for line in viewer.text.splitlines() if "planner → executor:" in line)


async def test_a_finding_opens_its_diff_and_f_lists_only_wrong_tasks(store):
    run = samples.relay(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("f")
        assert [outcome.label for outcome in viewer.app.screen.tasks.items] == ["bakery", "harbour"]
        await viewer.press("shift+tab", "shift+tab", "enter")
        assert "✂" in viewer.text


async def test_with_several_runs_compare_asks_for_the_other(store):
    samples.single(store)
    samples.relay(store)
    samples.relay(store, "mended", cut=[], minute=2)
    async with viewing(store) as viewer:
        await viewer.press("c")
        assert "Compare mended with" in viewer.text
        await viewer.press("enter")
        assert "mended against relay" in viewer.text
        assert viewer.text.count("▲ fixed") == 2
        await viewer.press("s")
        assert viewer.text.count("▼ broken") == 2


async def test_a_store_held_by_another_program_says_so_and_recovers(store):
    samples.single(store)
    assert store.fold(wait=30)
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, str(store.folder / "traces.duckdb")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        async with viewing(store, LARGE) as viewer:
            await viewer.until(" held by ")
            samples.relay(store)
            await viewer.until("relay")
            holder.stdin.close()
            await viewer.until(lambda: " held " not in viewer.text)
            assert names(viewer) == ["relay", "single"]


async def test_a_run_in_which_nothing_was_compared_is_not_called_free_of_loss(store):
    with Script(store, "lone") as run, run.task("ticket"):
        run.step("planner", output="A plan that no step was given.")
    async with viewing(store) as viewer:
        seen = viewer.text
        await viewer.press("enter")
        for text in (seen, viewer.text):
            assert "Nothing to compare" in text
            assert "no losses" not in text.lower()


async def test_a_small_terminal_shows_the_flow_and_the_tasks_and_gives_the_steps_a_key(store):
    run = samples.relay(store)
    async with viewing(store, run_id=run.id) as viewer:
        assert viewer.app.screen.tasks.size.height > len(samples.FAULTS)
        assert "✗ 43%" in viewer.text
        await viewer.press("s")
        assert "median time" in viewer.text
        await viewer.press("escape")
        assert "bakery" in viewer.cursor_line


async def test_the_comparison_says_which_faults_went_and_tells_runs_of_one_name_apart(store):
    before, after = samples.relay(store), samples.relay(store, cut=[], minute=2)
    async with viewing(store, LARGE) as viewer:
        await viewer.press("c")
        assert "✓ went (truncated) planner → executor" in viewer.text
        assert f"relay {after.id[:8]} against {before.id[:8]}" in viewer.text
        await viewer.press("s")
        assert "✗ came (truncated) planner → executor" in viewer.text


async def test_ungraded_runs_are_paired_by_their_input(store):
    samples.chats(store)
    samples.chats(store, minute=2)
    async with viewing(store) as viewer:
        await viewer.press("c")
        assert viewer.text.count("= same") == 4
        assert samples.ALLERGY in viewer.text


async def test_a_replayed_graph_lasts_as_long_in_the_viewer_as_in_the_summary(store):
    pytest.importorskip("langgraph")
    job, replay = recorded_job(find_pipeline("gate-last-write"))
    with recording(store.folder):
        run_id = run_job(job, replay, Observer()).run_id
    results = Results(store)
    lasted = results.summary(results.select([run_id])[0]).outcomes[0].latency_ms
    async with viewing(store, LARGE, run_id=run_id) as viewer:
        await viewer.press("enter")
        assert lasted > 1000
        assert duration(lasted) in viewer.cursor_line
