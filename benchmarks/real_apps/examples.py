"""False alarms and side effects on hundreds of example programs, each run as published, with no driver of its own.

python benchmarks/real_apps/examples.py record FOLDER --repositories COPIES [--only HALF]
python benchmarks/real_apps/examples.py score FOLDER [--only HALF]

They are strangers' programs, so record them where there is no network and nothing to spoil, as in a container.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from recording import HERE, Bench
from scoring import Run, place_of

from handoff_trace.results.reader import Results
from handoff_trace.store.reader import Store

COLLECTIONS = tomllib.loads((HERE / "examples.toml").read_text())
READ = (".py", ".ipynb", ".txt", ".md", ".json", ".yaml", ".yml", ".csv", ".pdf")
ID = re.compile(r"[\da-f-]*\d[\da-f-]*")


@dataclass(frozen=True)
class Example:
    collection: str
    path: str

    @property
    def name(self) -> str:
        return f"{self.collection}-{zlib.crc32(self.path.encode()):08x}"

    @property
    def half(self) -> str:
        return "held" if int(self.name[-1], 16) % 2 else "dev"


def unpack(copy: Path, commit: str, paths: list[str], target: Path) -> None:
    """A copy of a repository may lack its largest files."""
    rows = subprocess.check_output(["git", "-C", copy, "ls-tree", "-rz", commit, *paths], text=True).split("\0")
    for about, name in (row.split("\t", 1) for row in rows if row.endswith(READ)):
        if not (blob := subprocess.run(["git", "-C", copy, "show", about.split()[2]], capture_output=True)).returncode:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(blob.stdout)


def python_of(bench: Bench, collection: str) -> Path:
    return bench.python(COLLECTIONS[collection].get("environment", "examples"))


def choose(bench: Bench, name: str) -> None:
    collection, sources = COLLECTIONS[name], bench.folder / "sources" / name
    if not sources.exists():
        unpack(bench.repositories / collection["repository"], collection["commit"], collection["paths"], sources)
    if not (kept := bench.folder / f"{name}.json").exists():
        with tempfile.TemporaryDirectory(dir=bench.folder) as home:
            command = [python_of(bench, name), HERE / "choosing.py", sources, str(collection.get("most", 40))]
            kept.write_bytes(
                subprocess.check_output(command, cwd=home, env=bench.variables(), stdin=subprocess.DEVNULL)
            )


def chosen(folder: Path, half: str | None) -> list[Example]:
    lists = {name: json.loads(path.read_text()) for name in COLLECTIONS if (path := folder / f"{name}.json").exists()}
    found = [Example(name, path) for name in lists for path in lists[name]]
    return [each for each in found if half in (None, each.half)]


def record(bench: Bench, example: Example) -> None:
    """Untraced, traced, and traced again with other replies."""
    for name in ("bare", "clean", "rerun"):
        if not ((home := bench.folder / "runs" / example.name / name) / "served.json").exists():
            shutil.rmtree(home, ignore_errors=True)
            shutil.copytree(bench.folder / "sources" / example.collection, home / "src")
            python = ["timeout", "60", python_of(bench, example.collection)]
            bench.trace(home, example.name, python, "drive_example", [example.path])
            shutil.rmtree(home / "src")


def prompts_of(home: Path) -> list[list[str]]:
    """The words of each. Work that runs side by side ends in any order, and ids, times and the folder differ."""
    requests = json.loads(log.read_text())["requests"] if (log := home / "served.json").exists() else ()
    texts = (ID.sub("", request["text"].replace(str(home), "")) for request in requests)
    return sorted(sorted(text.split()) for text in texts)


def measure(folder: Path, example: Example) -> tuple[Counter[str], list[str]]:
    """What it adds to each count, and a line for each loss or difference."""
    top, signs = folder / "runs" / example.name, COLLECTIONS[example.collection].get("true_losses", ())
    served = prompts_of(top / "clean")
    with tempfile.TemporaryDirectory() as scratch:
        run, baseline = Run(top / "clean", Path(scratch)), Path(scratch, "baseline.json")
        losses = {(finding["kind"], place_of(finding)): finding for finding in run.losses()}
        results = Results(Store(run.store))
        recorded = sum(len(trace.calls) for each in results.runs() for trace in results.traces(each))
        run.check("--save-baseline", baseline)
        gate = Run(top / "rerun", Path(scratch)).check("--baseline", baseline).returncode
    differences = {
        "Programs that send other prompts when traced": served != prompts_of(top / "bare"),
        "Calls not recorded": max(len(served) - recorded, 0),
        "Unchanged reruns that fail the gate": gate == 1,
        "Reruns that it cannot judge, as the other replies made the program fail": gate == 2,
    }
    counts = Counter({"Programs": 1, "Model calls": len(served), **differences})
    lines = [name for name, count in differences.items() if count]
    for (kind, place), finding in losses.items():
        is_true = any(sign in f"{example.path} {finding['code']} {finding['message']}" for sign in signs)
        counts["True losses" if is_true else "False losses"] += 1
        lines.append(f"{is_true} loss: {kind} at {place}, `{finding['code']}`. {finding['message']}")
    return counts, lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("choose", "record", "score"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repositories", type=Path, default=Path(), metavar="COPIES")
    parser.add_argument("--environments", type=Path, help="where the programs' packages go (default: in FOLDER)")
    parser.add_argument("--only", choices=("dev", "held"), metavar="HALF")
    options = parser.parse_args()
    folder, total = options.folder.absolute(), Counter[str]()
    bench = Bench(options.repositories.absolute(), (options.environments or folder / "environments").absolute(), folder)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if options.action != "score":
            # Both install packages the first time, which two threads must not do at once.
            bench.variables()
            for name in COLLECTIONS:
                python_of(bench, name)
            list(pool.map(lambda name: choose(bench, name), COLLECTIONS))
        examples = chosen(folder, options.only)
        if options.action == "record":
            list(pool.map(lambda each: record(bench, each), examples))
        scores = pool.map(lambda each: measure(folder, each), examples) if options.action == "score" else ()
        for example, (counts, lines) in zip(examples, scores, strict=False):
            total.update(counts)
            print(*(f"{example.name} {example.path}\n  {line}\n" for line in lines), sep="", end="", flush=True)
    print(*(f"{measure}: {count}" for measure, count in total.items()), sep="\n")


if __name__ == "__main__":
    main()
