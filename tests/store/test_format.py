"""Stores that earlier releases wrote. Never change or remake one: every later release must open it.

format-1 came from `run relay --replay`, `exec` of two examples, `import` of a pydantic-ai trace and a killed script,
with source paths made relative. The last two recordings are still in their journals.

format-2 holds a scripted conversation of twelve calls, in pieces: once folded, and once in a journal.
"""

import json
import shutil
from pathlib import Path

import pytest

from handoff_trace.store import schema
from tests.store.samples import in_database, segments, span, write

FIXTURES = Path(__file__).parent / "fixtures"
FIELDS = (
    "name",
    "status",
    "replayed",
    "traces",
    "spans",
    "llm_calls",
    "input_tokens",
    "output_tokens",
    "fields_correct",
)
RUNS = [
    ("incident-pipeline", "ok", False, 1, 7, 3, 263, 92, None),
    ("relay", "ok", True, 2, 19, 6, 1016, 293, 5),
    ("langgraph_release", "ok", False, 1, 6, 0, 0, 0, None),
    ("plain_python", "ok", False, 1, 3, 0, 0, 0, None),
    ("killed", "interrupted", False, 1, 3, 0, 0, 0, None),
]
LOSSES = [
    ("truncated", "planner", "executor", 248, 60),
    ("truncated", "planner", "executor", 255, 60),
    ("truncated", "planner", "executor", 329, 60),
    ("merge_lost", "licences", "decide", 41, 0),
    ("merge_lost", "security", "decide", 37, 0),
    ("truncated", "planner", "executor", 107, 80),
]


@pytest.fixture
def format_1(store):
    shutil.copytree(FIXTURES / "format-1", store.folder)
    return store


def test_every_format_has_a_fixture():
    assert {path.name for path in FIXTURES.iterdir()} == {f"format-{n + 1}" for n in range(schema.FORMAT)}


def test_format_1_gives_its_summaries_and_findings(format_1, cli):
    names = [run.name for run in format_1.runs()]
    assert (names, len(segments(format_1))) == ([run[0] for run in RUNS], 3)
    runs = json.loads(cli("summary", *names, "--json").stdout)["runs"]
    assert [tuple(run[field] for field in FIELDS) for run in runs] == RUNS
    findings = json.loads(cli("check", *names, "--json").stdout)["findings"]
    fields = ("kind", "producer", "consumer", "produced_chars", "seen_chars")
    assert [tuple(f[field] for field in fields) for f in findings if f["severity"] == "loss"] == LOSSES
    assert "interrupted in executor" in cli("ls").stdout
    assert in_database(format_1, "SELECT count(*) FROM spans") == [38]


@pytest.mark.parametrize("name", ["folded", "journalled"])
def test_format_2_gives_its_whole_prompts_and_its_finding(store, cli, name):
    shutil.copytree(FIXTURES / "format-2", store.folder)
    (finding,) = json.loads(cli("check", name, "--json").stdout)["findings"]
    assert finding["lost"] == "the seal of the last one weeps and must be changed."
    query = f"SELECT attributes->>'handoff.llm.request' AS sent FROM spans WHERE run_id = '{finding['run_id']}'"
    rows = json.loads(cli("sql", f"{query} AND kind = 'llm' ORDER BY start_ns", "--json").stdout)["rows"]
    prompts = [json.loads(row["sent"])["messages"] for row in rows]
    assert [len(prompt) for prompt in prompts] == list(range(2, 25, 2))
    assert prompts[-1][1]["content"].endswith("Pump 0 lifted 59 litres in hour 59.")


def test_an_older_format_is_read_as_it_is_and_migrated_by_the_next_fold(format_1, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE added (n INTEGER)"))
    monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + 1)
    format_query = "SELECT value::INTEGER FROM meta WHERE key = 'format'"
    assert len(format_1.runs()) == len(RUNS)
    assert in_database(format_1, format_query) == [1]
    write(format_1, [span(0)], fold=True)
    assert (in_database(format_1, format_query), in_database(format_1, "FROM added")) == ([schema.FORMAT], [])
    assert len(format_1.runs()) == len(RUNS) + 1
