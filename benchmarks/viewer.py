"""The viewer on a store of a million spans, driven through a pseudo-terminal: python benchmarks/viewer.py [--quick]

Times run from the start of the process, or from a key press, to the moment that the expected text is written to the
terminal. Every start finds the cache of summaries empty, so keys compete with the analysis of the whole store.
It needs Linux or macOS.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from handoff_trace.spans import keys
from handoff_trace.spans.span import Span
from handoff_trace.store.journal import Journal
from handoff_trace.store.reader import Store

BARE = """
import duckdb
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("painted")

Bare().run()
"""
# The shares of the spans in each run: one very large run, and many of a usual size.
SHARES = [0.5, *[0.01] * 50]
STEPS, BRANCHES = 200, 2000
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("a", "ee", "i", "oo", "u") for c in ("n", "lt", "ck", "sh")]


class Writer:
    """Spans with counted ids, on a clock that ticks with each."""

    def __init__(self) -> None:
        self.count = 0
        self._random = random.Random(0)

    def text(self, chars: int) -> str:
        return " ".join(self._random.choices(WORDS, k=chars // 4))[:chars]

    def span(self, run: str, kind: str, name: str, root: Span | None, attributes: dict[str, object]) -> Span:
        self.count += 1
        start = 1_750_000_000 * 10**9 + self.count * 10**6
        return Span(
            run_id=run,
            trace_id=root.trace_id if root else f"{self.count:032x}",
            span_id=f"{self.count:016x}",
            parent_id=root.span_id if root else None,
            name=name,
            start_ns=start,
            end_ns=start + (10**5 if root else 5 * 10**6),
            attributes={keys.KIND: kind, **attributes},
        )

    def head(self, run: str) -> Span:
        return self.span(run, "run", run, None, {keys.RUN_NAME: run})

    def handoff(self, root: Span, produced: str, seen: str) -> Span:
        ends = {keys.PRODUCERS: ["planner"], keys.CONSUMER: "executor", keys.KEY: "plan"}
        return self.span(root.run_id, "handoff", "handoff", root, ends | {keys.PRODUCED: produced, keys.SEEN: seen})

    def relay(self, run: str, spans: int) -> Iterator[list[Span]]:
        """Traces of five spans with about 600 characters of payload each. Every tenth has a cut plan."""
        yield [self.head(run)]
        for number in range(spans // 5):
            report, plan = self.text(500), self.text(400)
            seen = plan if number % 10 else plan[:60]
            root = self.span(run, "task", f"task-{number}", None, {keys.TASK_ID: f"task-{number}", keys.INPUT: report})
            planner = self.span(run, "step", "planner", root, {keys.INPUT: report, keys.OUTPUT: plan})
            handoff = self.handoff(root, plan, seen)
            executor = self.span(run, "step", "executor", root, {keys.INPUT: seen, keys.OUTPUT: "done"})
            prompt = json.dumps([{"role": "user", "parts": [{"type": "text", "content": seen}]}])
            usage = {keys.INPUT_MESSAGES: prompt, keys.INPUT_TOKENS: 100, keys.OUTPUT_TOKENS: 1}
            yield [root, planner, handoff, executor, self.span(run, "llm", "chat", executor, usage)]

    def probes(self) -> Iterator[list[Span]]:
        """A trace to move through, and two 1 MB handoffs: one cut, and one with a word changed in every 500."""
        root = self.span("walk", "task", "walk", None, {keys.TASK_ID: "walk"})
        steps = [{keys.INPUT: f"marker{n}x {self.text(2000)}", keys.OUTPUT: self.text(2000)} for n in range(STEPS)]
        yield [self.head("walk"), root, *(self.span("walk", "tool", "look", root, step) for step in steps)]
        text = self.text(10**6)
        words = text.split(" ")
        words[::500] = ["changed"] * len(words[::500])
        for run, seen in (("cut", text[: len(text) // 2]), ("edited", " ".join(words))):
            root = self.span(run, "task", run, None, {keys.TASK_ID: run})
            yield [self.head(run), root, self.handoff(root, text, seen)]

    def fan_out(self) -> Iterator[list[Span]]:
        """A plan goes to each branch, and each branch's note to one judge. No two branches have alike names."""
        root, plan = self.span("fan", "task", "fan", None, {keys.TASK_ID: "fan"}), self.text(400)
        notes = {"_".join(name): self.text(200) for name in islice(product(WORDS, WORDS), BRANCHES)}
        steps = [("planner", "Make a plan.", plan), *((name, plan, note) for name, note in notes.items())]
        steps.append(("judge", "\n".join(notes.values()), "done"))
        spans = [self.span("fan", "step", name, root, {keys.INPUT: a, keys.OUTPUT: b}) for name, a, b in steps]
        yield [self.head("fan"), root, *spans]


def build(folder: Path, spans: int) -> None:
    writer, journal = Writer(), Journal(folder)
    for number, share in enumerate(SHARES[::-1]):
        for trace in writer.relay(f"relay-{number}", int(spans * share)):
            journal.append(trace)
    for trace in writer.probes():
        journal.append(trace)
    journal.close()
    Store(folder).fold(wait=60)


class Terminal:
    def __init__(self, *arguments: str) -> None:
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "48"}
        self._since = time.perf_counter()
        self._process = subprocess.Popen(
            [sys.executable, *arguments], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def wait_for(self, text: str, patience: float = 120) -> float:
        """Seconds since the start or the last key."""
        seen, deadline = b"", time.monotonic() + patience
        while text.encode() not in seen:
            if not select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0]:
                self._process.kill()
                raise SystemExit(f"{text!r} was never painted. The last output was {seen[-2000:]!r}")
            seen = seen[-4000:] + os.read(self._master, 1 << 16)
        return time.perf_counter() - self._since

    def press(self, key: str, text: str) -> float:
        self.drain()
        self._since = time.perf_counter()
        os.write(self._master, key.encode())
        return self.wait_for(text)

    def drain(self, quiet: float = 0.05) -> None:
        while select.select([self._master], [], [], quiet)[0]:
            os.read(self._master, 1 << 16)

    def close(self) -> float:
        """End the process, and give its peak resident memory in MiB."""
        self._process.terminate()
        os.close(self._master)
        _, _, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = 0
        return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def viewer(folder: Path, *arguments: str) -> Terminal:
    shutil.rmtree(folder / "cache", ignore_errors=True)
    return Terminal("-m", "handoff_tui", "view", *arguments, "--store", str(folder))


def first_paint(folder: Path, repeats: int) -> tuple[float, float]:
    """Medians for the list with its runs in it, and for the bare app, taken in turns after one round to warm up."""
    ours, bare = [], []
    for _ in range(repeats + 1):
        terminal = viewer(folder)
        ours.append(terminal.wait_for("edited"))
        terminal.close()
        terminal = Terminal("-c", BARE)
        bare.append(terminal.wait_for("painted"))
        terminal.close()
    return statistics.median(ours[1:]), statistics.median(bare[1:])


def tour(folder: Path) -> dict[str, float]:
    """One sitting. The list is newest first: edited, cut, walk, and then the largest run."""
    terminal, figures = viewer(folder), {}
    terminal.wait_for("planner")
    terminal.press("\r", "Enter opens the trace")
    terminal.press("\r", "waterfall")
    # Choosing the handoff works its diff out for a preview, so that counts too.
    figures["edited"] = terminal.press("j", "produced by") + terminal.press("\r", "expands")
    for text in ("waterfall", "Flow", "started"):
        terminal.press("\x1b", text)
    terminal.press("j", "cut to")
    figures["cut"] = terminal.press("n", "characters missing")
    figures["first loss"] = terminal.press("n", "task-0")
    terminal.press("\x1b", "started")
    terminal.press("j", "walk")
    terminal.press("\r", "Enter opens the trace")
    terminal.press("\r", "waterfall")
    moves = [terminal.press("j", f"marker{step}x") for step in range(STEPS)]
    figures["move"] = statistics.quantiles(moves, n=20)[-1]
    for text in ("Flow", "started"):
        terminal.press("\x1b", text)
    terminal.press("j", "relay-50")
    terminal.press("\r", "Flow")
    terminal.wait_for("Enter opens the trace", patience=3600)
    terminal.drain(2)
    figures["memory"] = terminal.close()
    return figures


def wide_map(folder: Path) -> float:
    """From the list of runs, once that has analysed the run."""
    journal = Journal(folder)
    for trace in Writer().fan_out():
        journal.append(trace)
    journal.close()
    terminal = viewer(folder)
    terminal.wait_for("more rows", patience=600)
    seconds = terminal.press("\r", "m chooses an edge")
    terminal.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 spans, to try the benchmark itself")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the store here, or use the one that is here")
    parser.add_argument("--build", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.build:
        build(options.keep, options.build)
        return
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        folder, spans = options.keep or Path(scratch, "store"), 20_000 if options.quick else 10**6
        # Both programs start from bytecode, as installed ones do. The round that warms up writes it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
        if not folder.exists():
            # In a process of its own, since a child's peak memory starts from that of its parent.
            subprocess.run([sys.executable, __file__, "--keep", str(folder), "--build", str(spans)], check=True)
        ours, bare = first_paint(folder, 2 if options.quick else 7)
        figures = tour(folder) | {"map": wide_map(Path(scratch, "fan"))}
        runs = Store(folder).runs()
    print(
        f"{sum(run.spans for run in runs):,} spans in {len(runs)} runs, the largest of {max(r.spans for r in runs):,}"
    )
    rows = [
        (f"first paint ({ours:.2f} s; bare Textual with DuckDB {bare:.2f} s)", ours / bare, 2, "×"),
        ("moving between spans, p95", 1000 * figures["move"], 50, " ms"),
        ("opening a 1 MB diff, cut in half (with loading)", 1000 * figures["cut"], 1000, " ms"),
        ("opening a 1 MB diff, 1 word in 500 changed", 1000 * figures["edited"], 1000, " ms"),
        (f"opening the map of a fan-out of {BRANCHES:,} branches", 1000 * figures["map"], 1000, " ms"),
        ("peak resident memory, with the largest run open", figures["memory"], 250, " MiB"),
    ]
    for name, value, target, unit in rows:
        print(f"{name:<62} {value:8.2f}{unit:<4} target {target}{unit:<4} {'met' if value <= target else 'MISSED'}")
    print(f"{'the first loss of the largest run, before its summary':<62} {1000 * figures['first loss']:8.2f} ms")


if __name__ == "__main__":
    main()
