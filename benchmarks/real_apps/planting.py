"""Choose an app's faults: `planting.py DRIVER [ARGUMENT]`, with the app's Python, in a folder that holds its `src`.

Nothing is traced here. The libraries are imported once, and each trial is a fork that imports only the app.
"""

import contextlib
import dataclasses
import importlib
import json
import os
import random
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import kit
from faults import Edit, Probe
from served import Served

HERE = Path.cwd()
# Faults for each app, and trials to find each.
FAULTS, TRIALS = 8, 6
# Importing it starts a thread, which a fork would lack.
NOT_PRELOADED = ("crewai",)


def run_driver() -> None:
    importlib.import_module(sys.argv[1]).main(*sys.argv[2:])
    kit.save_log(os.getpid())


def in_a_fork(work: Callable[[], None], seconds: int = 180) -> bool:
    """Whether it ended well, and printed no traceback."""
    if not (pid := os.fork()):
        signal.alarm(seconds)
        with Path("output.txt").open("w") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        status = 0
        try:
            work()
        except BaseException:
            status = 1
            traceback.print_exc()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return os.waitpid(pid, 0)[1] == 0 and "Traceback" not in Path("output.txt").read_text()


def probe() -> None:
    watching = Probe(kit.SRC, re.compile("|".join(kit.WORDS["where"])).search)
    run_driver()
    edits = watching.edits("\n".join(request["text"] for request in kit.REQUESTS))
    files = {name: str(vars(module).get("__file__")) for name, module in list(sys.modules.items()) if module}
    libraries = [name for name, file in files.items() if file.startswith(sys.prefix)]
    Path("probe.json").write_text(json.dumps({"edits": list(map(dataclasses.asdict, edits)), "libraries": libraries}))


def lost_by(edit: Edit, clean: Served, seconds: int) -> dict[str, list[str]]:
    """Nothing where the fault is loud: the app fails, or a role is no longer asked."""
    original = (kit.SRC / edit.file).read_bytes()
    edit.apply(kit.SRC)
    try:
        faulty = Served(HERE) if in_a_fork(run_driver, seconds) else None
    finally:
        (kit.SRC / edit.file).write_bytes(original)
    return faulty.lost_since(clean) if faulty and faulty.prompts.keys() == clean.prompts.keys() else {}


def choose(edits: list[Edit], clean: Served, seconds: int) -> list[Edit]:
    """At random. No line is used twice, and no two faults of a kind lose the same text."""
    random.Random(int(os.environ["SEED"])).shuffle(edits)
    chosen: list[Edit] = []
    losses = []
    for kind in os.environ["KINDS"].split() * 2:
        if len(chosen) == FAULTS:
            break
        used = {(edit.file, edit.line) for edit in chosen}
        untried = [edit for edit in edits if edit.kind == kind and (edit.file, edit.line) not in used]
        for edit in untried[:TRIALS]:
            edits.remove(edit)
            lost = lost_by(edit, clean, seconds)
            if lost and (kind, lost) not in losses:
                chosen.append(edit)
                losses.append((kind, lost))
                break
    return chosen


def main() -> None:
    # An app may have a package with the name of a file here, such as `examples`.
    sys.path.remove(str(Path(__file__).resolve().parent))
    if not in_a_fork(probe):
        sys.exit(f"The unmodified app failed:\n{Path('output.txt').read_text()[-3000:]}")
    found, clean = json.loads(Path("probe.json").read_text()), Served(HERE)
    for name in found["libraries"]:
        if not name.startswith(NOT_PRELOADED):
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    started = time.monotonic()
    if not in_a_fork(run_driver) or Served(HERE).lost_since(clean):
        sys.exit("Two runs of the unmodified app differ, so no fault can be confirmed.")
    # A trial that takes longer is waiting to retry a request that the fault has broken.
    seconds = 10 + int(3 * (time.monotonic() - started))
    chosen = choose([Edit(**edit) for edit in found["edits"]], clean, seconds)
    Path("plants.json").write_text(json.dumps(list(map(dataclasses.asdict, chosen)), indent=1))


if __name__ == "__main__":
    main()
