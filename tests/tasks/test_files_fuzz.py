import csv
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_tasks import Task, load_tasks
from handoff_trace.errors import InputError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
SUFFIXES = ["jsonl", "json", "yaml", "csv", "tsv"]
text = st.text("ab é漢😀,;:'\"\t\n#/{}]&*!%1.", min_size=1, max_size=20).map(lambda value: f"{value}.".strip())
tasks = st.lists(
    st.tuples(text, text, st.lists(text.map("k{}".format), min_size=1, max_size=3)),
    min_size=1,
    max_size=4,
    unique_by=lambda row: row[0],
)
PIECES = [
    *"{}[]\"':,;|\t\n -#!?\\\0\x85\u2028",
    "id",
    "input",
    "expected",
    "grader",
    "tasks",
    "&a ",
    "*a",
    "<<: ",
    "null",
]


def written(suffix, rows):
    records = [{"id": name, "input": source, "expected": {"f": labels}} for name, source, labels in rows]
    if suffix == "jsonl":
        return "\n".join(map(json.dumps, records))
    if suffix == "json":
        return json.dumps(records, indent=1, ensure_ascii=False)
    if suffix == "yaml":
        return yaml.safe_dump(records, allow_unicode=True)
    table = io.StringIO()
    writer = csv.writer(table, delimiter="," if suffix == "csv" else "\t")
    writer.writerows([("id", "input", "f"), *((name, source, "|".join(labels)) for name, source, labels in rows)])
    return table.getvalue()


@pytest.fixture(scope="module", params=SUFFIXES)
def path(request, tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / f"tasks.{request.param}"


@seeded
@given(rows=tasks)
def test_what_a_standard_writer_saves_reads_back_the_same(path, rows):
    path.write_bytes(written(path.suffix[1:], rows).encode())
    assert load_tasks(path) == [Task(name, source, {"f": tuple(labels)}) for name, source, labels in rows]


@seeded
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 150), st.integers(0, 8), st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3)
        ),
        max_size=6,
    )
)
def test_a_damaged_file_gives_sound_tasks_or_a_printable_error(path, edits):
    data = written(path.suffix[1:], [("a", "x, y", ["p", "q"]), ("b", "z", ["r"])]).encode()
    for start, length, piece in edits:
        data = data[:start] + piece + data[start + length :]
    path.write_bytes(data)
    try:
        loaded = load_tasks(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        assert str(error).isprintable()
    else:
        assert all(task.id and task.input and all(map(all, task.expected.values())) for task in loaded)
