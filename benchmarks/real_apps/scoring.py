"""What the present `check` says of the recorded runs, beside what was planted in them."""

import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recording import TOOL, App

from handoff_trace.results.reader import Results
from handoff_trace.store.reader import Store

Finding = dict[str, Any]
# A loss quotes a lost sentence if it holds this much of either end.
END_CHARS = 25


@dataclass(frozen=True)
class Plant:
    kind: str
    is_reported: bool
    is_at_its_line: bool
    fails_the_gate: bool


@dataclass
class Half:
    plants: list[Plant] = field(default_factory=list)
    apps: int = 0
    failed_reruns: int = 0
    true_losses: int = 0
    false_losses: int = 0
    most_note_lines: int = 0


class Run:
    """A copy of a run's store without its cache, so that nothing is left of an earlier analysis."""

    def __init__(self, home: Path, scratch: Path) -> None:
        self.home = home
        self.store = shutil.copytree(home / "traces", scratch / home.name, ignore=shutil.ignore_patterns("cache"))

    def check(self, *options: object) -> subprocess.CompletedProcess[str]:
        command = [TOOL, "check", "--store", self.store, *options]
        done = subprocess.run(command, cwd=self.home, capture_output=True, text=True)
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            print(f"check failed in {self.home}: {done.stderr[-500:]}")
            done.returncode = 2
        return done

    def losses(self) -> list[Finding]:
        findings = json.loads(self.check("--json").stdout or "{}").get("findings", ())
        return [finding for finding in findings if finding["severity"] == "loss"]

    def note_lines(self) -> int:
        """In the report that `exec` ends with."""
        results = Results(Store(self.store))
        [recording] = results.recordings(results.runs()[0])
        report = subprocess.run([TOOL, "report", self.store, recording], cwd=self.home, capture_output=True, text=True)
        return sum(line.startswith(("· note", "… and")) for line in report.stderr.splitlines())


def place_of(finding: Finding) -> str:
    """Its file under `src`, and its line. An app may have a `src` of its own in there."""
    return re.split("(?<!/src)/src/", f"/{finding['source']}")[-1]


def identity(finding: Finding) -> str:
    return f"{finding['kind']} at {place_of(finding)}, lost {finding['lost']!r}"


def is_true(finding: Finding, app: App) -> bool:
    return any(sign in f"{place_of(finding)} {finding['message']}" for sign in app.true_losses)


def judge(run: Run, known: list[Finding], baseline: Path) -> Plant:
    """A loss reports the fault if the clean run lacks it, and it names the line or quotes what this run lost."""
    plant = json.loads((run.home / "plant.json").read_text())
    quoted = " ".join(str(finding["lost"]) for finding in known)
    sentences = [text for texts in plant["lost"].values() for text in texts]
    ends = [end for text in sentences for end in (text[:END_CHARS], text[-END_CHARS:]) if end not in quoted]
    new = [finding for finding in run.losses() if identity(finding) not in map(identity, known)]
    at_line = any(place_of(finding) == f"{plant['file']}:{plant['line']}" for finding in new)
    quotes = any(end in (finding["lost"] or "") for finding in new for end in ends)
    return Plant(plant["kind"], at_line or quotes, at_line, run.check("--baseline", baseline).returncode == 1)


def score_app(top: Path, app: App, half: Half, each: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        clean, baseline = Run(top / "clean", scratch), scratch / "baseline.json"
        known = clean.losses()
        clean.check("--save-baseline", baseline)
        rerun_fails = Run(top / "rerun", scratch).check("--baseline", baseline).returncode != 0
        places = {(finding["kind"], place_of(finding)): finding for finding in known}
        true = sum(is_true(finding, app) for finding in places.values())
        half.apps, half.failed_reruns = half.apps + 1, half.failed_reruns + rerun_fails
        half.true_losses, half.false_losses = half.true_losses + true, half.false_losses + len(places) - true
        half.most_note_lines = max(half.most_note_lines, lines := clean.note_lines())
        if each:
            print(f"{app.name}: {lines} lines of notes{', and an unchanged rerun fails the gate' * rerun_fails}")
        for (kind, place), finding in places.items():
            if each or not is_true(finding, app):
                print(f"  {is_true(finding, app)!s:5} loss in {app.name}: {kind} at {place}. {finding['message']}")
        for path in sorted(top.glob("*/plant.json")):
            half.plants.append(plant := judge(Run(path.parent, scratch), known, baseline))
            if each:
                found = "at its line" if plant.is_at_its_line else "elsewhere" if plant.is_reported else "MISSED"
                print(
                    f"  {path.parent.name:55}{found:13}gate {'fails' if plant.fails_the_gate else 'PASSES'}", flush=True
                )


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "none planted"


def column(half: Half, kinds: list[str]) -> dict[str, str]:
    plants = half.plants
    reported = sum(plant.is_reported for plant in plants)
    by_kind = {kind: [plant.is_reported for plant in plants if plant.kind == kind] for kind in kinds}
    return {
        "Planted faults reported as a loss from one run": share(reported, len(plants)),
        "Of those, at the planted line": share(sum(plant.is_at_its_line for plant in plants), reported),
        "Planted faults that fail `check --baseline`": share(sum(each.fails_the_gate for each in plants), len(plants)),
        "Unchanged reruns that fail it": f"{half.failed_reruns} of {half.apps}",
        "False losses on unmodified apps (model-labelled)": f"{half.false_losses}, beside {half.true_losses} true",
        "Most lines of notes in an app's closing report": str(half.most_note_lines),
        **{f"Reported, of kind `{kind}`": f"{sum(found)} of {len(found)}" for kind, found in by_kind.items()},
    }


def score(folder: Path, apps: list[App], each: bool) -> None:
    halves: dict[str, Half] = {}
    for app in apps:
        if ((top := folder / app.half / app.name) / "rerun/served.json").exists():
            score_app(top, app, halves.setdefault(app.half, Half()), each)
        else:
            print(f"{app.name} is not recorded, and is left out.")
    kinds = sorted({plant.kind for half in halves.values() for plant in half.plants})
    columns = [column(half, kinds) for half in halves.values()]
    print(f"\n| Measure | {' | '.join(halves)} |\n|{' --- |' * (len(halves) + 1)}")
    for measure in columns[0] if columns else ():
        print(f"| {measure} | {' | '.join(each[measure] for each in columns)} |")
