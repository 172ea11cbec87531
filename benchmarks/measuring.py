"""Running a command as a user would, and printing a figure beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# An installed program is byte-compiled, so a checkout must be allowed to be.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

COMMAND = str(Path(sys.executable).with_name("handoff-trace"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def cost_of(*command: object, status: int | None = 0) -> Cost:
    """A child's peak memory is at least its parent's, so the caller must stay small. A `status` of None allows any."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended)
        if status not in (None, process.returncode):
            errors.seek(0)
            sys.exit(f"{command} ended with status {process.returncode}:\n{errors.read().decode()}")
    return Cost(
        seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    )


def bytes_in(folder: Path) -> int:
    """Without Python's bytecode, which depends on the installer and on what has been run."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")


def report(what: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{what:<44} {figure:<52} {verdict}".rstrip(), flush=True)
