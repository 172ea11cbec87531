"""Recording programs that are not in Python, from the process that started them.

    Node.js, with the hook in node/ ───────────────┐ copies
                                                   ├────────► link.py ──► calls.py ──► integrations/http, providers/
    any program, by `--proxy NAME` ─► forwarder.py ┘

This file only opens the ports. The rest is loaded when a program connects, which a Python program never does.
"""

import json
import os
import select
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handoff_trace.record.process import ProcessRun
    from handoff_trace.runtime.proxy.calls import Calls

# Names the file of settings that node/link.cjs reads.
NODE_VARIABLE = "HANDOFF_TRACE_NODE"
# On a request to a `--proxy` address that its own process has recorded already. It is not sent on.
RECORDED_HEADER = "x-handoff-trace-recorded"
# A message to or from link.py is these two lengths, a JSON head and a body.
LENGTHS = struct.Struct(">II")
UNWATCHED = "tools' own results and the program's code, which are watched only in Python"
UNGUARDED = (
    "Outside Python, tools cannot be held back, so the program gets no reply that asks for one unless it is allowed. "
    "All else that its code does is done again: writing files, querying databases, starting commands, and with "
    "--proxy, sending anything to another address."
)
_HOOK = Path(__file__).parent / "node" / "hook.cjs"


@contextmanager
def listening(run: "ProcessRun", proxies: Sequence[str], folder: Path) -> Iterator[dict[str, str]]:
    """Yields the variables by which a program records into the run. `folder` must be this user's alone.

    Each of `proxies` is NAME or NAME=URL.
    """
    token = os.urandom(16).hex()
    with ExitStack() as stack:
        calls = stack.enter_context(_LazyCalls(run, notes := folder / token))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(_accepting(listener, token, calls))
        link = {"port": listener.getsockname()[1], "token": token, "holds": is_experiment(run)}
        variables: dict[str, str] = {}
        proxied: dict[str, str] = {}
        if proxies:
            from handoff_trace.integrations.proxied import PROXIED_VARIABLE
            from handoff_trace.runtime.proxy.forwarding import forwarding

            notes.mkdir()
            variables, proxied = stack.enter_context(forwarding(proxies, link))
            variables[PROXIED_VARIABLE] = str(notes)
        settings = link | {"proxied": proxied, "recordedHeader": RECORDED_HEADER}
        (path := folder / "node.json").write_text(json.dumps(settings))
        stack.callback(path.unlink, missing_ok=True)
        yield variables | {NODE_VARIABLE: str(path), "NODE_OPTIONS": _node_options()}


def is_experiment(run: "ProcessRun") -> bool:
    return bool(run.intervention and run.intervention.is_experiment)


def node_option() -> str:
    return f"--require {json.dumps(str(_HOOK), ensure_ascii=False)}"


def _node_options() -> str:
    own = os.environ.get("NODE_OPTIONS", "")
    return own if node_option() in own else f"{node_option()} {own}".rstrip()


class _LazyCalls:
    def __init__(self, run: "ProcessRun", notes: Path) -> None:
        self._run, self._notes = run, notes
        self._calls: Calls | None = None

    def get(self) -> "Calls":
        from handoff_trace.runtime.proxy.calls import Calls

        self._calls = self._calls or Calls(self._run, self._notes)
        return self._calls

    def __enter__(self) -> "_LazyCalls":
        return self

    def __exit__(self, *error: object) -> None:
        if self._calls:
            self._calls.close()


@contextmanager
def _accepting(listener: socket.socket, token: str, calls: _LazyCalls) -> Iterator[None]:
    """Takes the connections of Node.js and of the forwarder. On the way out, it waits for what they have sent."""
    stopped, stop = socket.socketpair()
    ended, links = threading.Event(), []

    def accept() -> None:
        while listener in select.select([listener, stopped], [], [])[0]:
            from handoff_trace.runtime.proxy.link import Link

            links.append(link := Link(listener.accept()[0], token, calls.get(), ended))
            link.start()

    thread = threading.Thread(target=accept, name="handoff-trace accept", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.close()
        ended.set()
        thread.join()
        for link in links:
            link.join()
        stopped.close()
