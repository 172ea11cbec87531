"""Make the pictures in docs/images from the real viewer, on the data of `handoff-trace demo`."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from terminal_svg import to_svg
from textual.pilot import Pilot

from handoff_trace.results.settings import Settings
from handoff_trace.store.reader import Store
from handoff_tui.viewer.app import Viewer
from handoff_tui.viewer.session import ViewerSession

ROOT = Path(__file__).resolve().parents[1]
# The file, the run, the terminal's size, the keys to press, and what the picture shows.
PICTURES = (
    ("run.svg", "support_bot", (132, 32), ["m"], "A run: its losses with their effect, its flow, and the line of code"),
    ("diff.svg", "relay-blind", (108, 24), ["n"], "The diff of a plan that was cut between two steps"),
    ("prompt.svg", "support_bot", (132, 17), ["t", "end", "enter"], "A prompt, with each stretch coloured by origin"),
)


async def settle(pilot: Pilot[None]) -> None:
    quiet = 0
    while quiet < 3:
        await pilot.pause()
        quiet = 0 if any(not w.is_finished and w.name != "poll" for w in pilot.app.workers) else quiet + 1


async def picture(store: Store, run: str, size: tuple[int, int], keys: list[str], title: str) -> str:
    viewer = Viewer(ViewerSession(store, Settings()), store.select([run])[0].id)
    async with viewer.run_test(size=size) as pilot:
        while not viewer.has_looked:
            await pilot.pause()
        await settle(pilot)
        for key in keys:
            await pilot.press(key)
            await settle(pilot)
        lines = viewer.screen._compositor.render_strips()
        shown = "".join(line.text for line in lines)
        if any(str(path) in shown for path in (ROOT, store.folder, Path.home())):
            raise SystemExit(f"The picture would show a path of this machine:\n{shown}")
        return to_svg(lines, viewer.current_theme.foreground or "", viewer.current_theme.background or "", title)


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["HANDOFF_TRACE_THEME"] = "dark"
    with tempfile.TemporaryDirectory() as folder:
        demo = [sys.executable, "-m", "handoff_tui", "demo", "--store", folder]
        subprocess.run(demo, check=True, stdin=subprocess.DEVNULL, capture_output=True)
        for name, run, *scene in PICTURES:
            path = ROOT / "docs" / "images" / name
            # Source lines are shown relative to the working folder.
            with contextlib.chdir(Path(folder, "demo") if run == "support_bot" else ROOT):
                path.write_text(asyncio.run(picture(Store(folder), run, *scene)), encoding="utf-8")
            print(path.relative_to(ROOT))


if __name__ == "__main__":
    main()
