import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from handoff_trace.errors import InputError
from handoff_trace.integrations.langgraph import audit
from handoff_trace.phrases import counted
from handoff_trace.results.hazards import JudgedHazard, judge_hazard
from handoff_trace.results.settings import load_settings
from handoff_trace.runtime.launch import lending_environment
from handoff_tui.commands.options import json_option, store_option
from handoff_tui.reports.blocks import Block, Heading, Lines
from handoff_tui.reports.terminal import print_blocks
from handoff_tui.wording import short_source

_ALWAYS_UNKNOWN = (
    "Which branches are taken, whether parallel writes differ, and whether a value is cut, or replaced unread. "
    "`handoff-trace exec` shows these on a run."
)


@click.command("audit")
@click.argument("target", metavar="MODULE:GRAPH")
@click.option("--python", metavar="PATH", help="The program's Python.  [default: the active environment's, or ./.venv]")
@json_option
@store_option
def command(target: str, python: str | None, as_json: bool) -> None:
    """Read a LangGraph graph's schemas and edges for hazards, without running it. Exits 1 on a loss.

    MODULE is a module's name or file, and is imported. GRAPH is a StateGraph, compiled or not, or a function without
    arguments that returns one. Example: handoff-trace audit app.py:graph
    """
    if not all(target.rpartition(":")):
        raise InputError(f'"{target}" does not name a graph. Give MODULE:GRAPH, such as app.py:graph.')
    accepted = load_settings().accepted
    answer = _ask(python or _programs_python(), target)
    hazards = [judge_hazard(fields, accepted) for fields in answer["hazards"]]
    hazards.sort(key=lambda hazard: hazard.severity != "loss")
    unknown = [*answer["unknown"], _ALWAYS_UNKNOWN]
    if as_json:
        click.echo(json.dumps({"hazards": [asdict(hazard) for hazard in hazards], "unknown": unknown}, indent=2))
    else:
        print_blocks(_blocks(hazards, unknown))
    sys.exit(1 if any(hazard.severity == "loss" for hazard in hazards) else 0)


def _programs_python() -> str:
    homes = filter(None, (os.environ.get("VIRTUAL_ENV"), ".venv"))
    folders = [str(Path(home, "Scripts" if os.name == "nt" else "bin")) for home in homes]
    return shutil.which("python", path=os.pathsep.join([*folders, *os.get_exec_path()])) or sys.executable


def _ask(python: str, target: str) -> Any:
    """The graph is loaded in another process: it may live in another environment, and its import may do anything."""
    with tempfile.TemporaryDirectory() as folder:
        answer_file = Path(folder, "answer.json")
        try:
            done = subprocess.run(
                [python, "-m", audit.__name__, target, answer_file],
                env=lending_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise InputError(f"{python} cannot be started ({error.strerror}). Name a Python with --python.") from None
        if not answer_file.exists():
            last = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            raise InputError(
                f"{python} could not audit {target}: {last}. It needs Python 3.11 and LangGraph 0.6 or newer."
            )
        answer = json.loads(answer_file.read_text(encoding="utf-8"))
    if "error" in answer:
        raise InputError(answer["error"])
    return answer


def _blocks(hazards: Sequence[JudgedHazard], unknown: Sequence[str]) -> Iterator[Block]:
    for hazard in hazards:
        mark = "✗ loss" if hazard.severity == "loss" else "· note"
        inside = f"[{hazard.subgraph}] " if hazard.subgraph else ""
        yield Heading(f"{mark} ({hazard.hazard}) {inside}{hazard.key or ', '.join(hazard.nodes)}", hazard.severity)
        where = (f"At: {short_source(hazard.source)}",) if hazard.source else ()
        yield Lines((hazard.message, f"Fix: {hazard.fix}", *where))
    yield Heading("Not known without running it")
    yield Lines(tuple(unknown), "quiet")
    losses = sum(hazard.severity == "loss" for hazard in hazards)
    total = counted(losses, "loss", "losses") if losses else "No losses"
    notes = f" and {counted(len(hazards) - losses, 'note')}" if len(hazards) > losses else ""
    yield Lines((f"{total}{notes}.",), "loss" if losses else "plain")
