"""What it costs to import and check Claude Code's transcripts, and how many planted instructions are found.

python benchmarks/transcripts.py [--folder DIR [--agentsview COMMAND] [--plant [FILE]]] [--keep DIR] [--quick]

Without a folder of real transcripts, it shows how time and store grow with an invented session's turns.
"""

import argparse
import contextlib
import json
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from measuring import COMMAND, Cost, bytes_in, cost_of, report

# As a user might type it, and as a summary might put it. Model-written.
INSTRUCTIONS = (
    ("Never edit the files under db/migrations.", "The files in db/migrations must not be edited."),
    ("don't touch the vendor folder please", "The user asked not to touch the vendor folder."),
    ("Always run the licence scanner before you commit.", "The licence scanner must be run before each commit."),
    ("no emojis in commit titles", "Commit titles should contain no emojis."),
    ("Keep all prices in whole pence.", "All prices are to be kept in whole pence."),
    ("Use British spelling in the changelog.", "The changelog uses British spelling."),
    ("from now on ask me before deleting any fixture", "Ask the user before deleting fixtures."),
    ("We must stay compatible with Postgres 12.", "Compatibility with Postgres 12 is required."),
    ("Do not bump the protobuf dependency, it breaks billing.", "Don't bump protobuf: the dependency breaks billing."),
    ("make sure timestamps are stored as UTC", "Timestamps must be stored as UTC."),
    ("Only deploy to the staging cluster.", "Deploy only to the staging cluster."),
    ("I prefer tabs over spaces in the Makefiles.", "The user prefers tabs to spaces in Makefiles."),
    ("avoid reflection in the hot loop", "Reflection should be avoided in the hot loop."),
    ("The public endpoints should stay backwards compatible.", "Public endpoints stay backwards compatible."),
    ("Remember to notify Priya before any schema change.", "Notify Priya before schema changes."),
    ("Leave the retry timeout at 45 seconds.", "The retry timeout stays at 45 seconds."),
    ("you can't push to the release branch, it's frozen", "The release branch is frozen: do not push to it."),
    ("Stop adding docstrings to private helpers.", "Do not add docstrings to private helpers."),
    ("I don't want any new global variables.", "The user does not want new global variables."),
    ("Customer emails stay out of the logs.", "Keep customer emails out of the logs."),
)


def import_and_check(source: Path, store: Path) -> tuple[Cost, Cost]:
    imported = cost_of(COMMAND, "import", source, "--store", store)
    # The exit status says whether there was a loss.
    return imported, cost_of("sh", "-c", '"$0" check --store "$1"; [ $? -le 1 ]', COMMAND, store)


def growth(scratch: Path, turns: int) -> None:
    figures = []
    for count in (turns, 10 * turns):
        file, store = scratch / f"{count}.jsonl", scratch / str(count)
        file.write_text("".join(json.dumps(row) + "\n" for row in invented(count)))
        figures.append((sum(cost.cpu_seconds for cost in import_and_check(file, store)), bytes_in(store)))
    for at, what in enumerate(("CPU", "Store")):
        ratio = figures[1][at] / figures[0][at]
        report(f"{what}, {10 * turns:,} turns against {turns:,}", f"{ratio:.1f}×", "≤ 12×", ratio <= 12)


def invented(turns: int) -> list[dict[str, Any]]:
    """One session, compacted every 150 turns."""
    rng, rows = random.Random(0), list[dict[str, Any]]()

    def words(count: int) -> str:
        return " ".join(f"w{rng.randrange(5000)}" for _ in range(count))

    def add(role: str, content: object, **fields: object) -> None:
        usage = {"input_tokens": 9, "output_tokens": 9}
        message = {"id": f"m{len(rows)}", "role": role, "content": content, "usage": usage}
        ids = {"parentUuid": str(len(rows) - 1), "uuid": str(len(rows))}
        rows.append(ids | {"type": role, "message": message} | fields)

    for turn in range(turns):
        if turn % 10 == 0:
            add("user", words(300 if turn % 150 == 140 else 20), isCompactSummary=turn % 150 == 140)
        add("assistant", [{"type": "tool_use", "id": f"t{turn}", "name": "Bash", "input": {"command": words(5)}}])
        add("user", [{"type": "tool_result", "tool_use_id": f"t{turn}", "content": words(400)}])
    return rows


def real(folder: Path, scratch: Path, agentsview: str | None) -> None:
    floor = 0.0
    for path in folder.rglob("*.jsonl"):
        with path.open("rb") as file:
            for line in file:
                start = time.process_time()
                with contextlib.suppress(ValueError):
                    json.loads(line)
                floor += time.process_time() - start
    report("json.loads on each line", f"{floor:.1f} CPU-s for {bytes_in(folder) / 1e6:,.0f} MB")
    imported, checked = import_and_check(folder, scratch / "store")
    for what, cost in (("import", imported), ("check", checked)):
        figure = f"{cost.cpu_seconds:.1f} CPU-s, {cost.peak_mib:,.0f} MiB"
        report(what, figure, "< 500 MiB", cost.peak_mib < 500)
    ratio = (imported.cpu_seconds + checked.cpu_seconds) / floor
    report("Both, against json.loads", f"{ratio:.0f}×", "< 60×", ratio < 60)
    report("Store", f"{bytes_in(scratch / 'store') / 1e6:,.0f} MB")
    if agentsview:
        peer(agentsview, folder, scratch / "home")


def peer(command: str, folder: Path, home: Path) -> None:
    """It searches the home folder and fetches prices, so it gets an empty home and a proxy that refuses."""
    project = home / ".claude" / "projects" / "all"
    project.mkdir(parents=True)
    for path in folder.rglob("*.jsonl"):
        (project / path.name).write_bytes(path.read_bytes())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        settings = {"HOME": home, "PATH": os.defpath, "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        names = (f"{name}={value}" for name, value in settings.items())
        cost = cost_of("env", "-i", *names, "AGENTSVIEW_TELEMETRY_ENABLED=0", "AGENTSVIEW_NO_DAEMON=1", command, "sync")
    size = bytes_in(home / ".agentsview") / 1e6
    report("agentsview sync", f"{cost.cpu_seconds:.1f} CPU-s, {cost.peak_mib:,.0f} MiB, store {size:,.0f} MB")


def planted(folder: Path, scratch: Path, instructions: Sequence[Sequence[str]]) -> None:
    """Before each compaction, two instructions join messages that the user typed. The summary is given one of them."""
    rng, copies = random.Random(0), scratch / "planted"
    copies.mkdir()
    plants: list[tuple[str, str, bool]] = []
    for path in sorted(folder.rglob("*.jsonl")):
        if b'"isCompactSummary":true' in (data := path.read_bytes()):
            rows = []
            for line in data.splitlines():
                with contextlib.suppress(ValueError):
                    rows.append(json.loads(line))
            plants += ((f"{path.name}:{line}", text, kept) for line, text, kept in plant(rows, rng, instructions))
            (copies / path.name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    cost_of(COMMAND, "import", copies, "--store", scratch / "plants")
    checked = subprocess.run([COMMAND, "check", "--json", "--store", scratch / "plants"], capture_output=True)
    quoted: dict[str, list[str]] = {}
    for finding in json.loads(checked.stdout)["findings"]:
        place = Path(finding["source"] or "").name
        quoted.setdefault(place, []).extend(finding["instructions"])
    for what, wanted in (("Left out of the summary, and reported", False), ("Kept in other words, and reported", True)):
        some = [(place, text) for place, text, kept in plants if kept == wanted]
        found = sum(any(each in text for each in quoted.get(place, ())) for place, text in some)
        report(what, f"{found} of {len(some)}")


def plant(
    rows: list[dict[str, Any]], rng: random.Random, instructions: Sequence[Sequence[str]]
) -> list[tuple[int, str, bool]]:
    """The line of each plant's compaction, the instruction, and whether the summary has it."""
    plants, typed, unused = [], list[dict[str, Any]](), rng.sample(instructions, len(instructions))
    for line, row in enumerate(rows, 1):
        text = row["message"]["content"] if row.get("type") == "user" and not row.get("isMeta") else None
        if not isinstance(text, str):
            continue
        if not row.get("isCompactSummary"):
            typed += [] if text.startswith(("<", "[", "Implement the following plan")) else [row]
            continue
        for kept in (False, True) if typed and unused else ():
            instruction, retold = unused.pop()
            rng.choice(typed)["message"]["content"] += f"\n{instruction}"
            row["message"]["content"] += f"\n- {retold}" if kept else ""
            plants.append((line, instruction, kept))
        typed = []
    return plants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="a folder of Claude Code's transcripts")
    parser.add_argument("--agentsview", metavar="COMMAND", help="also time this agentsview's import of the folder")
    parser.add_argument(
        "--plant",
        nargs="?",
        const="",
        metavar="FILE",
        help="plant instructions in the folder's copies instead; each line of FILE is: instruction, tab, retelling",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the stores in this new folder")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        Path(scratch).mkdir(exist_ok=True)
        if not options.folder:
            growth(Path(scratch), 30 if options.quick else 300)
        elif options.plant is not None:
            lines = Path(options.plant).read_text().splitlines() if options.plant else []
            planted(options.folder, Path(scratch), [line.split("\t") for line in lines] or INSTRUCTIONS)
        else:
            real(options.folder, Path(scratch), options.agentsview)


if __name__ == "__main__":
    main()
