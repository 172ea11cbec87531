import json
import re
from pathlib import Path

import pytest

from tests.reports.recorded import record

PAGE = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
ROWS = {(c, path): fields for c, path, fields in re.findall(r"^\| `(\w+)` \| `(\S+)`.*\| (.*) \|$", PAGE, re.MULTILINE)}


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("check", "faults[] faults[].example findings[]"),
        ("summary", "runs[] runs[].steps[] comparisons[] comparisons[].faults[] comparisons[].flips[]"),
    ],
)
def test_the_json_fields_are_those_documented(cli, command, paths):
    record("before", {"a": [0]})
    record("after", {"a": [1]}, keep=30)
    report = json.loads(cli(command, "--json").stdout)
    for path in paths.split():
        value = report
        for part in path.split("."):
            value = value[part[:-2]][0] if part.endswith("[]") else value[part]
        assert set(value) == set(re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", ROWS[command, path]))), path
