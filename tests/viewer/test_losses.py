"""`n` and `N`."""

import threading

import pytest

from handoff_trace.model.trace import Acceptance
from handoff_trace.results.reader import Results
from handoff_trace.results.settings import Settings
from handoff_trace.spans.score import Score
from handoff_tui.viewer import session
from handoff_tui.viewer.screens.diff import DiffScreen
from tests.viewer import samples
from tests.viewer.driving import viewing


def place(viewer):
    assert isinstance(viewer.app.screen, DiffScreen), viewer.text
    return tuple(viewer.app.screen.crumbs()[:2])


async def test_n_walks_every_loss_of_every_run_and_begins_again(store):
    samples.relay(store, "older", cut=["library"], minute=1)
    samples.single(store, minute=2)
    samples.relay(store, "newer", minute=3)
    losses = [("newer", "bakery"), ("newer", "harbour"), ("older", "library")]
    async with viewing(store) as viewer:
        for key, expected in [*(("n", loss) for loss in (*losses, losses[0])), *(("N", loss) for loss in losses[::-1])]:
            await viewer.press(key)
            assert place(viewer) == expected
        await viewer.press("escape")
        assert viewer.app.screen is viewer.app.home


async def test_n_reaches_a_loss_from_every_screen(store):
    samples.single(store)
    samples.relay(store)
    ways = (["enter"], ["enter", "enter"], ["enter", "v"], ["c"], ["c", "enter"], ["slash", *"dawn", "enter"])
    async with viewing(store) as viewer:
        for keys in ways:
            await viewer.press(*keys, "n")
            assert place(viewer) == ("relay", "bakery"), keys
            while viewer.app.screen is not viewer.app.home:
                await viewer.press("escape")


async def test_n_shows_each_fault_once_the_worst_first_and_then_the_other_losses(store):
    with samples.Script(store, "two") as run:
        for task, key in (("passed", "note"), ("also", "note"), ("failed", "plan")):
            with run.task(task, scores=[Score("cause", float(key == "note"))]):
                run.handoff("a", "b", samples.plan_for("bakery"), samples.plan_for("bakery")[:30], key)
    async with viewing(store, run_id=run.id) as viewer:
        for key, task in zip("nnnNN", ("failed", "passed", "also", "passed", "failed"), strict=True):
            await viewer.press(key)
            assert place(viewer) == ("two", task)


async def test_n_starts_from_the_chosen_task(store):
    run = samples.relay(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("down", "n")
        assert place(viewer) == ("relay", "harbour")


async def test_quick_presses_each_move_one_loss(store):
    samples.relay(store, cut=samples.FAULTS)
    async with viewing(store) as viewer:
        for _ in range(3):
            viewer.app.action_loss(1)
        await viewer.settle()
        assert place(viewer) == ("relay", "harbour")


async def test_the_viewer_can_open_on_the_first_loss_with_its_run_behind(store):
    run = samples.relay(store)
    samples.single(store, minute=5)
    async with viewing(store, run_id=run.id, at_first_loss=True) as viewer:
        assert place(viewer) == ("relay", "bakery")
        await viewer.press("escape")
        assert "Losses" in viewer.text


async def test_an_accepted_finding_is_no_stop(store):
    samples.relay(store)
    async with viewing(store, config=Settings(accepted=(Acceptance(key="plan", reason="known"),))) as viewer:
        await viewer.press("n")
        assert viewer.app.screen is viewer.app.home
        assert "No loss was found" in viewer.notices


@pytest.fixture
def endless_summary(monkeypatch):
    released, summarise = threading.Event(), Results.summary

    def slow(*args, **options):
        released.wait()
        return summarise(*args, **options)

    monkeypatch.setattr(Results, "summary", slow)
    monkeypatch.setattr(session, "_SMALL", 0)
    return released


async def test_the_list_and_the_first_loss_do_not_wait_for_a_summary(store, endless_summary):
    samples.relay(store)
    try:
        async with viewing(store, settled=False) as viewer:
            await viewer.until("› relay")
            await viewer.pilot.press("n")
            await viewer.until("✂")
            for key, task in (("n", "harbour"), ("N", "bakery"), ("N", "harbour")):
                await viewer.pilot.press(key)
                await viewer.until(f"relay › {task}")
    finally:
        endless_summary.set()
