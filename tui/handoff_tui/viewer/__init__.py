"""The inspector that `handoff-trace view` opens."""

import contextlib
import ctypes
import gc
import os
import sys
from queue import SimpleQueue
from typing import TYPE_CHECKING

from handoff_trace.errors import InputError

if TYPE_CHECKING:
    from handoff_trace.store.reader import Store

# glibc's number for this option of `mallopt`.
_M_ARENA_MAX = -8


def need_terminal() -> None:
    if not sys.stdout.isatty() or not sys.stdin.isatty():
        raise InputError("The viewer needs a terminal. `handoff-trace check` and `summary` print the same as text.")


def open_viewer(
    store: "Store",
    *,
    run_id: str | None = None,
    at_first_loss: bool = False,
    listening: str | None = None,
    notices: SimpleQueue[str] | None = None,
) -> None:
    """Run the viewer until the user quits.

    `listening` is the address at which spans are being received. Any thread may put a sentence to show in `notices`.
    """
    need_terminal()
    # Textual makes thousands of objects for each frame. At Python's usual pace, every eighth key would wait for a
    # collection of the whole heap.
    gc.set_threshold(30_000)
    # A key takes two frames, one for the cursor and one for its page, and each waits for a tick of this clock.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    # glibc gives each thread a heap of its own, and each heap would keep the memory of the largest job that it ran.
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    from handoff_trace.results.settings import load_settings
    from handoff_tui.viewer.session import ViewerSession

    session = ViewerSession(store, load_settings())
    # DuckDB lists the runs on another core while Textual loads.
    session.read_ahead()
    from handoff_tui.viewer.app import Viewer

    viewer = Viewer(session, run_id, at_first_loss, listening, notices)
    gc.freeze()
    # Each time the UI thread waits for the terminal, a thread at work would otherwise keep it out for 5 ms.
    sys.setswitchinterval(0.001)
    viewer.run()
    if viewer.return_code:
        sys.exit(viewer.return_code)
