import random

import pytest

from handoff_trace.results.flow import INPUT, NOBODY, FlowChart, FlowEdge
from handoff_tui.reports.flow_map import Stairs
from handoff_tui.viewer.layout.lines import plain, width_of
from handoff_tui.viewer.pages.map_drawing import Arrows, Grid, flow_layout, flow_picture
from handoff_tui.viewer.screens.diff import DiffScreen
from tests.viewer import samples
from tests.viewer.driving import LARGE, text_of, viewing

FAN = FlowChart(
    (INPUT, "split", "doors", "look", "roof", "judge"),
    (
        FlowEdge(INPUT, "split", 1),
        FlowEdge("split", "doors", 1),
        FlowEdge("split", "roof", 1),
        FlowEdge("look", "roof", 0.4),
        FlowEdge("doors", "judge", 0, lossy=True),
        FlowEdge("roof", "judge", 1),
        FlowEdge("roof", NOBODY, None, 2),
        FlowEdge("judge", "split", 0.5),
    ),
    frozenset({"look"}),
)
DRAWN = """
 input ─ 100% ─╮
               ▼
             split ─ 100% ─┬──── 100% ─╮
               ▲           ▼           │
               │         doors ────────│─── ✗ 0% ─╮
               │        ƒ look ── 40% ─┤          │
               │                       ▼          │
               │                     roof ─ 100% ─┼╌╌ ○ 2 unused
               │                                  ▼
               ╰─ 50% ───────────────────────── judge"""
GRID = """
from ╲ to     2     3     5     6     ○
1 input    100%     ·     ·     ·     ·
2 split       ·  100%  100%     ·     ·
3 doors       ·     ·     ·   ✗0%     ·
4 ƒ look      ·     ·   40%     ·     ·
5 roof        ·     ·     ·  100%    ○2
6 judge     50%     ·     ·     ·     ·"""


def test_a_fan_out_a_tool_a_loop_and_a_loose_end_are_drawn():
    assert "\n" + text_of(flow_layout(FAN, 80, 20)) == DRAWN


def test_a_flow_that_does_not_fit_is_a_grid():
    assert "\n" + text_of(flow_layout(FAN, 42, 20)) == GRID


@pytest.mark.parametrize("seed", range(40))
def test_no_name_or_label_covers_another_or_a_line(seed):
    chance = random.Random(seed)
    names = [chance.choice(["s", "step_", "手順", "a_rather_long_name_"]) + letter for letter in "abcdefg"]
    pairs = chance.sample([(a, b) for a in names for b in (*names, NOBODY)], 12)
    edges = [FlowEdge(*pair, (10 + n) / 100, 10 + n, lossy=n % 3 == 0) for n, pair in enumerate(pairs)]
    stairs = Stairs(FlowChart(tuple(names), tuple(edges)), wide=seed % 2 == 0, tall=seed % 4 < 2, slack=seed % 3)
    lines = [Arrows(stairs).line(y, None) for y in range(stairs.height)]
    assert {width_of(line) for line in lines} == {stairs.width}
    assert all(name in plain(lines[stairs.rows[name]]) for name in names)
    for edge, ((_, y), (x, _), *head) in stairs.paths.items():
        assert stairs.text(edge) in plain(lines[y])
        for row in range(min(y, head[0][1]), max(y, head[0][1]) + 1) if head else ():
            cells = plain(lines[row]).replace("手順", "....")
            assert cells[x] in "│╮╰┤├┬┴┼▼▲"


def test_a_grid_too_wide_for_its_pane_follows_the_cursor():
    names = [f"step_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    edges = [FlowEdge(names[0], name, (10 + n) / 100) for n, name in enumerate(names[1:])]
    grid = flow_picture(FlowChart(tuple(names), tuple(edges)), 76, 12)
    assert isinstance(grid, Grid)
    assert "34%" not in plain(grid.line(1, edges[0]))
    assert plain(grid.line(1, edges[-1])).endswith("34%")
    assert plain(grid.line(0, edges[-1])).endswith("26")
    assert plain(grid.line(26, None)).startswith("26 step_z")


async def test_the_cursor_starts_on_the_loss_and_enter_opens_its_diff(store):
    run = samples.relay(store)
    async with viewing(store, run_id=run.id) as viewer:
        await viewer.press("m", "enter")
        assert isinstance(viewer.app.screen, DiffScreen)
        assert "cut to 60 characters" in viewer.text


async def test_an_edge_without_a_loss_shows_what_crossed_it(store):
    run = samples.relay(store)
    async with viewing(store, LARGE, run_id=run.id) as viewer:
        await viewer.press("m", "up")
        assert "input → planner: 100% of 3 values arrived" in viewer.text
        await viewer.press("enter")
        assert "Arrived whole" in viewer.text
        assert "Trouble at the bakery." in viewer.text


async def test_a_comparison_marks_the_edge_that_shrank(store):
    samples.relay(store, cut=(), minute=0)
    samples.relay(store)
    async with viewing(store, LARGE) as viewer:
        await viewer.press("c", "m")
        assert "planner → executor: 100% arrived, and now" in viewer.text
        await viewer.press("enter")
        assert "cut to 60 characters" in viewer.text
