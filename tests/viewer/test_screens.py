"""Each screen against a plain-text golden, at two sizes. UPDATE_GOLDENS=1 rewrites them."""

import os
import re
from pathlib import Path

import pytest

from tests.viewer import samples
from tests.viewer.driving import LARGE, SMALL, viewing

GOLDENS = Path(__file__).parent / "goldens"
TOUR = {
    "runs": [],
    "run": ["enter"],
    "map": ["m", "left"],
    "trace": ["tab", "enter", "down", "down"],
    "history": ["v", "end"],
    "diff": ["n"],
    "diff-unified": ["u"],
    "diff-model": ["u", "right"],
    "help": ["question_mark"],
    "search": ["escape", "slash", *"winch", "enter"],
    "compare": [*["escape"] * 5, "c"],
    "pair": ["enter"],
}
SECOND_TOUR = {
    "rewording": ["enter", "m", "shift+tab", "enter"],
    "why": ["w"],
    "turns": [*["escape"] * 3, "down", "enter"],
    "conversation": ["down", "down", "t"],
    "prompts": [*["escape"] * 2, "down", "enter", "t", "full_stop"],
    "prompt": ["enter"],
}


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
async def test_every_screen_matches_its_golden(store, size):
    samples.single(store)
    samples.relay(store, replayed=True)
    await compare(store, size, TOUR)


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
async def test_the_screens_of_facts_and_conversations_match_their_goldens(store, size):
    samples.long_agent(store)
    samples.chats(store, minute=1)
    samples.support(store, minute=2)
    await compare(store, size, SECOND_TOUR)


async def compare(store, size, tour):
    screens = {}
    async with viewing(store, size) as viewer:
        for name, keys in tour.items():
            await viewer.press(*keys)
            screens[name] = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "YYYY-MM-DD hh:mm", viewer.text) + "\n"
    for name, text in screens.items():
        golden = GOLDENS / f"{name}.{size[0]}x{size[1]}.txt"
        if os.environ.get("UPDATE_GOLDENS"):
            golden.write_text(text, encoding="utf-8")
        assert text == golden.read_text(encoding="utf-8"), name


async def test_every_screen_survives_a_terminal_that_is_far_too_small(store):
    samples.single(store)
    samples.relay(store)
    async with viewing(store, (14, 7)) as viewer:
        for keys in TOUR.values():
            await viewer.press(*keys)
        await viewer.pilot.resize_terminal(*SMALL)
        await viewer.until("Trouble at the bakery.")
