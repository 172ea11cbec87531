"""Copying, other programs, themes, the palette, and the manual's table of keys."""

import contextlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from handoff_trace.spans import keys
from handoff_tui.viewer.keymap import SECTIONS, keys_of
from handoff_tui.viewer.outside import command_for
from handoff_tui.viewer.screens.base import ViewerScreen
from tests.viewer import samples
from tests.viewer.driving import viewing

PRODUCED = "Keep \x1b[31mthis\x1b[0m and also the long remainder of the plan"


async def test_y_copies_both_sides_exactly(store):
    samples.one_handoff(store, PRODUCED, PRODUCED[:20])
    async with viewing(store) as viewer:
        await viewer.press("n", "y")
        assert f"\n{PRODUCED}\n" in viewer.app.clipboard
        assert viewer.app.clipboard.endswith(f"\n{PRODUCED[:20]}\n")


@pytest.mark.parametrize(("key", "variable", "escape"), [("p", "PAGER", "␛"), ("e", "EDITOR", "\x1b")])
async def test_the_pager_gets_safe_text_and_the_editor_the_exact_text(
    store, tmp_path, monkeypatch, key, variable, escape
):
    samples.one_handoff(store, PRODUCED, PRODUCED[:20])
    copy = tmp_path / "copy.txt"
    script = f"import shutil, sys; shutil.copy(sys.argv[1], {copy.as_posix()!r})"
    monkeypatch.setenv(variable, f'{shlex.quote(Path(sys.executable).as_posix())} -c "{script}"')
    async with viewing(store) as viewer:
        monkeypatch.setattr(viewer.app, "suspend", contextlib.nullcontext)
        await viewer.press("n", key)
        assert f"Keep {escape}[31mthis" in copy.read_text(encoding="utf-8")
        monkeypatch.setenv(variable, "no-such-program")
        await viewer.press(key)
        assert f"Set ${variable}" in viewer.notices


async def test_o_opens_the_editor_at_the_line_that_lost_the_text(store, tmp_path, monkeypatch):
    (source := tmp_path / "app.py").write_text("import os\nhint = plan[:20]\n")
    samples.one_handoff(store, PRODUCED, PRODUCED[:20], attributes={keys.FILE: str(source), keys.LINE: 2})
    started = []
    monkeypatch.setattr(subprocess, "run", lambda command, check: started.append(command))
    monkeypatch.setenv("EDITOR", "vim")
    async with viewing(store) as viewer:
        monkeypatch.setattr(viewer.app, "suspend", contextlib.nullcontext)
        await viewer.press("n", "o")
    assert started == [["vim", "+2", str(source)]]


def test_editors_are_sent_to_the_line_in_their_own_way(tmp_path):
    file = tmp_path / "app.py"
    assert command_for("nvim", file, 7) == ["nvim", "+7", str(file)]
    assert command_for("code --wait", file, 7) == ["code", "--wait", "-g", f"{file}:7"]
    assert command_for("other", file, 7) == ["other", str(file)]


async def test_d_switches_between_dark_and_light(store):
    samples.relay(store)
    async with viewing(store) as viewer:

        def brightness():
            return {sum(s.style.bgcolor.triplet) > 384 for strip in viewer.strips for s in strip if s.text.isspace()}

        assert brightness() == {False}
        await viewer.press("d")
        assert brightness() == {True}


async def test_without_colour_the_loss_is_still_marked(store, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    samples.relay(store)
    async with viewing(store) as viewer:
        await viewer.press("n")
        segments = [segment for strip in viewer.strips for segment in strip if segment.style]
        assert all(colour is None or colour.is_default for s in segments for colour in (s.style.color, s.style.bgcolor))
        assert any(s.style.underline and "dawn" in s.text for s in segments)
        assert any(s.style.reverse and s.text == "thermostat" for s in segments)


async def test_the_palette_runs_a_command_of_the_screen(store):
    samples.relay(store)
    async with viewing(store) as viewer:
        await viewer.press("colon", *"next loss")
        await viewer.until(lambda: "previous" not in viewer.text and "Key: n" in viewer.text)
        await viewer.press("enter")
        await viewer.until("✂")


async def test_z_gives_a_pane_the_whole_screen(store):
    samples.relay(store)
    async with viewing(store) as viewer:
        await viewer.press("n", "z")
        assert "Fix" not in viewer.text and "✂" in viewer.text
        await viewer.press("z")
        assert "Fix" in viewer.text


def test_the_help_covers_every_screen_that_has_keys():
    listed = {owner for _, _, owners in SECTIONS for owner in owners}
    assert {screen for screen in ViewerScreen.__subclasses__() if vars(screen).get("BINDINGS")} <= listed


def test_the_manual_names_exactly_the_real_keys():
    manual = (Path(__file__).parents[2] / "docs" / "viewer.md").read_text(encoding="utf-8")
    table = manual.split("## Keys")[1].split("\n## ")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("|")][2:]
    assert {title.strip(): set(re.findall("`(.+?)`", said)) for title, said in rows} == {
        title: {key for spelled, _ in keys_of(owners) for key in spelled} for title, _, owners in SECTIONS
    }
