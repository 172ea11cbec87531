"""`check` on 50,000 spans, the first time and again, beside the released version. Then its memory at a million.

python benchmarks/checking.py [--quick] [--released FOLDER]
"""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from measuring import Cost, cost_of, report
from workload import write_spans

RELEASED = "0291022"
FIRST, AGAIN, MEMORY_MIB = 3, 10, 500
_ROOT = Path(__file__).parents[1]
_SOURCES = ("tracer", "tasks", "runners", "tui")


def command_of(tree: Path) -> list[str]:
    """Both versions start in the same way, on the same interpreter and libraries."""
    path = os.pathsep.join(str(tree / source) for source in _SOURCES)
    return ["env", f"PYTHONPATH={path}", sys.executable, "-m", "handoff_tui"]


def released_tree(folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", _ROOT, "archive", RELEASED, *_SOURCES], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def checked(command: Sequence[str], store: Path, *, first: bool) -> Cost:
    if first:
        shutil.rmtree(store / "cache", ignore_errors=True)
    return cost_of(*command, "check", "--store", store, status=1)


def losses(command: Sequence[str], store: Path) -> int:
    output = subprocess.run([*command, "check", "--json", "--store", store], capture_output=True, check=False).stdout
    return sum(finding["severity"] == "loss" for finding in json.loads(output)["findings"])


def report_speed(folder: Path, released: Path, spans: int, rounds: int) -> None:
    old, new = command_of(released), command_of(_ROOT)
    write_spans(folder / "spans.jsonl", spans)
    for command, name in ((old, "old"), (new, "new")):
        cost_of(*command, "import", folder / "spans.jsonl", "--store", folder / name)
        if (found := losses(command, folder / name)) != spans // 50:
            sys.exit(f"The {name} version finds {found:,} losses, not {spans // 50:,}.")
    costs = [
        (checked(old, folder / "old", first=True), *(checked(new, folder / "new", first=f) for f in (True, False)))
        for _ in range(rounds)
    ]
    seconds = [statistics.median(cost.seconds for cost in column) for column in zip(*costs, strict=True)]
    cpu = [statistics.median(cost.cpu_seconds for cost in column) for column in zip(*costs, strict=True)]
    print(f"{spans:,} spans on {os.cpu_count()} cores, against commit {RELEASED}: medians of {rounds}")
    for place, (name, target) in enumerate((("the first check", FIRST), ("the same check again", AGAIN)), 1):
        ratio = seconds[0] / seconds[place]
        figure = f"{ratio:.1f}× ({seconds[place]:.2f} and {seconds[0]:.1f} s; CPU {cpu[place]:.1f} and {cpu[0]:.1f} s)"
        report(name, figure, f"{target}×", ratio >= target)


def report_memory(folder: Path, spans: int) -> None:
    command, store = command_of(_ROOT), folder / "large"
    write_spans(folder / "spans.jsonl", spans)
    cost_of(*command, "import", folder / "spans.jsonl", "--store", store)
    (folder / "spans.jsonl").unlink()
    print(f"{spans:,} spans")
    for name in ("the first check", "the same check again"):
        start, mib = time.perf_counter(), peak_mib([*command, "check", "--store", str(store)])
        figure = f"{time.perf_counter() - start:.1f} s; {mib:.0f} MiB in all its processes"
        report(name, figure, f"{MEMORY_MIB} MiB", mib < MEMORY_MIB)


def peak_mib(command: Sequence[str]) -> float:
    """The resident memory of a check and its helpers together, sampled ten times a second."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,rss="], capture_output=True, check=True).stdout
            rows = [list(map(int, line.split())) for line in listing.splitlines()]
            peak = max(peak, sum(kib for *ids, kib in rows if process.pid in ids))
            time.sleep(0.1)
    if process.returncode != 1:
        sys.exit(f"{command} ended with status {process.returncode}.")
    return peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="on 2,000 spans, to try the benchmark itself")
    parser.add_argument("--released", type=Path, help=f"a checkout of {RELEASED}; by default it is taken from git")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="handoff-trace-") as scratch:
        folder = Path(scratch)
        released = options.released or released_tree(folder / "released")
        report_speed(folder, released, *((2_000, 1) if options.quick else (50_000, 3)))
        report_memory(folder, 2_000 if options.quick else 1_000_000)


if __name__ == "__main__":
    main()
