"""Running an app under `exec`: as it is, again with other replies, and once with each fault. Each store is kept."""

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

from faults import KINDS, Edit
from served import Served

HERE = Path(__file__).resolve().parent
SCRIPTED = HERE.parents[1] / "tests/programs/scripted.py"
TOOL = Path(sys.executable).with_name("handoff-trace")


@dataclass(frozen=True)
class App:
    name: str
    half: str
    repository: str
    commit: str
    # From a folder of the repository to its place under `src`.
    folders: dict[str, str]
    environment: str
    driver: str
    arguments: tuple[str, ...] = ()
    # The paths to take from those folders, if not all.
    only: tuple[str, ...] = ()
    # For each loss that the app really has, some code on its line or some words of the finding's message.
    true_losses: tuple[str, ...] = ()


APPS = [App(name, **fields) for name, fields in tomllib.loads((HERE / "apps.toml").read_text()).items()]


@dataclass(frozen=True)
class Bench:
    repositories: Path
    environments: Path
    folder: Path
    seed: int = 0
    kinds: tuple[str, ...] = KINDS

    def plant(self, app: App) -> list[Edit]:
        """The app's faults, which are chosen once."""
        kept = self.folder / "plants" / f"{app.name}.json"
        if not kept.exists():
            home = self._unpack(app, self.folder / "plants" / app.name)
            command = [self.python(app.environment), HERE / "planting.py", app.driver, *app.arguments]
            variables = self.variables() | {"SEED": str(self.seed), "KINDS": " ".join(self.kinds)}
            if subprocess.run(command, cwd=home, env=variables, stdin=subprocess.DEVNULL).returncode:
                sys.exit(f"No faults could be planted in {app.name}. See {home}.")
            (home / "plants.json").rename(kept)
            shutil.rmtree(home)
        return [Edit(**edit) for edit in json.loads(kept.read_text())]

    def record(self, app: App) -> None:
        """Runs that are already recorded are kept."""
        top = self.folder / app.half / app.name
        for name in ("clean", "rerun"):
            if not (top / name / "served.json").exists():
                self._run(app, self._unpack(app, top / name))
        for edit in self.plant(app):
            home = top / f"{edit.kind}-{Path(edit.file).stem}-{edit.line}"
            if (home / "plant.json").exists():
                continue
            edit.apply(self._unpack(app, home) / "src")
            self._run(app, home)
            if not (lost := Served(home).lost_since(Served(top / "clean"))):
                sys.exit(f"The fault in {home} lost text when it was chosen, and none under exec.")
            (home / "plant.json").write_text(json.dumps(dataclasses.asdict(edit) | {"lost": lost}, indent=1))

    def trace(self, home: Path, name: str, python: list[object], driver: str, arguments: list[str]) -> int:
        """Run a driver in that folder, under `exec` unless it is "bare", and give its exit status."""
        (home / "main.py").write_text(f"from {driver} import main\n\nmain(*{arguments})\n")
        command = [*([] if home.name == "bare" else [TOOL, "exec", "--name", name, "--"]), *python, "main.py"]
        variables = self.variables() | {"RESAMPLE": "1" if home.name == "rerun" else ""}
        with (home / "stdout.txt").open("w") as out, (home / "stderr.txt").open("w") as errors:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
            return subprocess.run(command, cwd=home, env=variables, timeout=600, **streams).returncode

    def _run(self, app: App, home: Path) -> None:
        if self.trace(home, app.name, [self.python(app.environment)], app.driver, list(app.arguments)):
            (home / "served.json").unlink(missing_ok=True)
            sys.exit(f"{app.name} failed. See {home / 'stderr.txt'}.")

    def _unpack(self, app: App, home: Path) -> Path:
        copy = self.repositories / app.repository
        if not copy.is_dir():
            sys.exit(f"{copy} is missing. Put a git copy of github.com/{app.repository} there.")
        shutil.rmtree(home, ignore_errors=True)
        for folder, place in app.folders.items():
            (target := home / "src" / place).mkdir(parents=True)
            archive = subprocess.check_output(["git", "-C", copy, "archive", f"{app.commit}:{folder}", *app.only])
            subprocess.run(["tar", "-x", "-C", target], input=archive, check=True)
        return home

    def python(self, environment: str) -> Path:
        home = self.environments / environment
        if not (home / "ready").exists():
            venv.create(home, clear=True, symlinks=True, with_pip=True)
            subprocess.run([home / "bin/pip", "install", "-q", "uv"], check=True)
            packages = ["--compile-bytecode", "-p", home, "-r", HERE / f"environments/{environment}.txt"]
            subprocess.run([home / "bin/uv", "pip", "install", "-q", *packages], check=True)
            (home / "ready").touch()
        return home / "bin/python"

    def variables(self) -> dict[str, str]:
        # The drivers stand for a model and for search clients, so they lie where `exec` takes them for libraries.
        (libraries := self.folder / "site-packages").mkdir(parents=True, exist_ok=True)
        for path in (*(HERE / "drivers").glob("*.py"), SCRIPTED):
            with contextlib.suppress(FileExistsError):
                (libraries / path.name).symlink_to(path)
        # litellm ships the tokenisers that the apps would otherwise download.
        tokenisers = next(self.python("others").parents[1].glob("lib/*/site-packages/litellm/*/tokenizers"))
        return {name: value for name, value in os.environ.items() if name in ("PATH", "LANG", "TMPDIR")} | {
            "HOME": str(self.folder),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": str(libraries),
            "TIKTOKEN_CACHE_DIR": str(tokenisers),
        }
