"""Running a program under `exec`, and reading back what its watched code did."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from handoff_trace.dialects import read_trace
from handoff_trace.record import guard
from handoff_trace.spans import keys
from handoff_trace.store.reader import Store
from handoff_tui.main import cli
from tests.record.reading import spans
from tests.record.watch.spellings import PRELUDE

# Another version, for the tests of what depends on Python's own workings. It needs the packages that they import.
PYTHON = os.environ.get("TEST_OTHER_PYTHON", sys.executable)


class Project:
    """A folder with a program and a store of its own."""

    def __init__(self, folder):
        self.folder, self.store = Path(folder), Store(Path(folder, ".store"))

    def write(self, source, name="app.py", *, prelude=True):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(PRELUDE * prelude + textwrap.dedent(source), encoding="utf-8")
        return self

    def line(self, code, name="app.py"):
        """The "file:line" that holds this code."""
        lines = (self.folder / name).read_text(encoding="utf-8").splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if code in line]
        return f"{name}:{number}"

    def run(self, *command, input="", **variables):
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONDONT"))}
        ours = {"HANDOFF_TRACE_STORE": self.store.folder, "XDG_STATE_HOME": self.folder / ".state"}
        environment = kept | ours | {guard.STRICT_VARIABLE: "1"} | variables
        return subprocess.run(
            command, cwd=self.folder, env=environment, input=input, capture_output=True, encoding="utf-8", timeout=300
        )

    def needs(self, package):
        if not os.environ.get("CI") and self.run(PYTHON, "-c", f"import {package}").returncode:
            pytest.skip(f"install {package} for {PYTHON}")

    def tool(self, *arguments, **options):
        return self.run(sys.executable, "-m", "handoff_tui", *arguments, **options)

    def exec(self, *arguments, flags=(), status=0, **options):
        done = self.tool("exec", *flags, "--", PYTHON, *(arguments or ["app.py"]), **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def check(self):
        done = CliRunner().invoke(cli, ["check", "--json", "--store", str(self.store.folder)], catch_exceptions=False)
        assert done.exit_code in (0, 1), done.stderr
        return json.loads(done.stdout)

    def not_seen(self):
        return "\n".join(each["what"] for each in self.check()["coverage"]["not_seen"])

    def losses(self):
        found = self.check()["findings"]
        return [(each["kind"], short(each["source"])) for each in found if each["severity"] == "loss"]

    def traces(self):
        grouped = {}
        for span in spans(self.store):
            if span.attributes.get(keys.KIND) != "run":
                grouped.setdefault(span.trace_id, []).append(span)
        return list(map(read_trace, grouped.values()))

    def observations(self):
        return [each for trace in self.traces() for node in trace.nodes for each in node.observations]

    def cuts(self):
        return sorted({short(each.source) for each in self.observations()})


def short(source):
    return Path(str(source)).name
