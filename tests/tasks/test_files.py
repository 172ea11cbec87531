import json

import pytest

from handoff_tasks import Task, load_tasks
from handoff_tasks.files import limits
from handoff_trace.errors import InputError

CLEAN = [
    Task("1", "Café, closed", {"root_cause": ("no", "1.10")}),
    Task("007", "Two\nlines", {"root_cause": ("disk",)}),
]
CSV = 'id,input,root_cause\n1,"Café, closed",no|1.10\n007,"Two\nlines",disk\n'
TSV = 'id\tinput\troot_cause\n1\tCafé, closed\tno|1.10\n007\t"Two\nlines"\tdisk\n'
SEMICOLONS = TSV.replace("\t", ";")
FIRST = '{"id": 1, "input": "Café, closed", "expected": {"root_cause": ["no", 1.10]}}'
SECOND = '{"ID": "007", "Input": "Two\\nlines", "expected": {"root_cause": "disk"}}'
YAML = """\
- id: 1
  input: Café, closed  # a comment
  expected: {root_cause: [no, 1.10]}
- id: 007
  input: |-
    Two
    lines
  expected:
    root_cause: disk
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(suffix, content):
        path = tmp_path / f"tasks.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_tasks(path)

    return write_and_load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(("suffix", "text"), [("csv", CSV), ("jsonl", f"{FIRST}\n{SECOND}\n"), ("yaml", YAML)])
def test_encodings_and_line_endings_change_nothing(load, suffix, text, encoding):
    for ending in ("\n", "\r\n", "\r"):
        assert load(suffix, text.replace("\n", ending).encode(encoding)) == CLEAN


SAME_TASKS = {
    "tabs": ("tsv", TSV),
    "unknown suffix": ("txt", TSV),
    "semicolons": ("csv", SEMICOLONS),
    "sep line": ("csv", "sep=;\n" + SEMICOLONS),
    "header case": ("CSV", CSV.replace("id,input,root_cause", " ID , Input ,Root Cause")),
    "title": ("csv", 'Tasks, 5" edition,\n"unclosed\n,,\n\n' + CSV),
    "blank rows": ("csv", CSV.replace("007", "\n,,\n  \n007") + ",,\n"),
    "padding": ("csv", CSV.replace('1,"Café, closed",no|', '1 , "Café, closed"  , no | ')),
    "repeated header": ("csv", CSV.replace("007", "\ufeffid,input,root_cause\n007")),
    "pandas": (
        "csv",
        ',id,input,expected.root_cause,\n0,1,"Café, closed","[\'no\', \'1.10\']",\n1,007,"Two\nlines",disk,\n',
    ),
    "code block": ("csv", f"```csv\n{CSV}```\n"),
    "array": ("json", f"[{FIRST},\n{SECOND}]"),
    "wrapped": ("json", f'{{"name": "mine", "tasks": [{FIRST}, {SECOND}]}}'),
    "array as lines": ("jsonl", f"[{FIRST}, {SECOND}]"),
    "lines as json": ("json", f"{FIRST},\n\n{SECOND}"),
    "comments": ("json", f'// 5" [wide\n[{FIRST}, # one\n{SECOND}, // two\n]'),
    "yaml wrapped": ("yml", f"tasks:\n{YAML}"),
    "yaml documents": ("yaml", f"---\n{FIRST}\n---\n{SECOND}\n---\n"),
}


@pytest.mark.parametrize(("suffix", "text"), SAME_TASKS.values(), ids=SAME_TASKS)
def test_files_as_people_save_them_give_the_clean_result(load, suffix, text):
    assert load(suffix, text) == CLEAN


def test_other_keys_keep_their_types_and_yaml_merges(load):
    (task,) = load(
        "yaml",
        "base: &base {words: [50, 80], grader: exact}\n"
        "tasks: [{<<: *base, id: a, input: {q: 2}, expected: [null, on], strict: true, day: 2024-01-02, v: 1.10}]",
    )
    extra = {"words": [50, 80], "strict": True, "day": "2024-01-02", "v": "1.10"}
    assert task == Task("a", '{"q": 2}', {"answer": ("null", "on")}, extra, {"answer": "exact"})


def test_a_table_can_set_graders_notes_and_ungraded_fields(load):
    (task,) = load("csv", "id,input,a,b,c,grader,grader.b,extra.note\nt,x,(p\\|q)|r,4,-,regex,numeric,hello")
    assert task == Task("t", "x", {"a": ("(p|q)", "r"), "b": ("4",)}, {"note": "hello"}, {"a": "regex", "b": "numeric"})


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "Tickets\nRef;Body;Action;Tier\nT1;Broken;refund|replace;gold\nT2;Late;;none\n"),
        (
            "jsonl",
            '{"Ref": "T1", "Body": "Broken", "Action": ["refund", "replace"], "Tier": "gold"}\n'
            '{"Ref": "T2", "Body": "Late", "Action": null, "Tier": "none"}',
        ),
    ],
)
def test_named_columns_make_tasks_of_a_users_own_file(tmp_path, suffix, text):
    (path := tmp_path / f"own.{suffix}").write_text(text)
    assert load_tasks(path, input_column="body", expected_columns=["action"], id_column="ref") == [
        Task("T1", "Broken", {"Action": ("refund", "replace")}, {"Tier": "gold"}),
        Task("T2", "Late", {}, {"Tier": "none"}),
    ]
    assert [(task.id, task.expected) for task in load_tasks(path, input_column="body")] == [("1", {}), ("2", {})]
    with pytest.raises(InputError, match=r'no "label" column \(found: Ref, Body, Action, Tier\)'):
        load_tasks(path, input_column="body", expected_columns=["label"])
    with pytest.raises(InputError, match="--input-column"):
        load_tasks(path)


def test_columns_beside_expected_are_not_graded_unless_they_say_so(load):
    (task,) = load("csv", "id,input,Expected,created,Note,expected.tier\nt,x,refund,2026-01-05,,gold")
    assert task == Task("t", "x", {"answer": ("refund",), "tier": ("gold",)}, {"created": "2026-01-05", "note": ""})


def test_a_task_without_an_id_takes_its_number(load):
    assert load("csv", "input;f\nx;p\ny;q") == [Task("1", "x", {"f": ("p",)}), Task("2", "y", {"f": ("q",)})]


def test_short_utf_8_is_never_taken_for_another_encoding(load):
    assert load("jsonl", '{"id":"1","input":"Müller 5€"}')[0].input == "Müller 5€"


def test_tsv_without_quoting_keeps_its_quotes(load):
    assert load("tsv", 'id\tinput\na\t"Stop" he said\n')[0].input == '"Stop" he said'


REFUSED = [
    ("csv", "id,input\na,x\n\na,y", 'row 4: the id "a" is also on row 2'),
    ("csv", "Title\nid,text\na,x", 'row 2: no "input" column (found: id, text)'),
    ("csv", "id,input,f\na,x,p||q", 'row 2: a keyword of "f" is empty'),
    ("csv", "id,input,f\na,x,", 'row 2: the cell under "f" is empty'),
    ("csv", "id,input,f\na,x, y,p", 'row 2: column 4 holds "p" but has no heading'),
    ("csv", "id,input,f,F\na,x,p,q", 'row 1: the column "F" is given twice'),
    ("csv", 'id,input\na,"x\nb,y', "row 2: a quoted cell does not end"),
    ("csv", "id,input\n,x", 'row 2: "id" is empty'),
    ("csv", "id,input\n", "holds no tasks"),
    ("csv", b"PK\x03\x04", "save the sheet as CSV"),
    ("csv", "id,input\na,Привет".encode("cp1251"), "the text is damaged or in an unknown encoding"),
    ("csv", "id,input\na,Zoë’s café – “closed”".encode() + b"\xe9", "unknown encoding"),
    ("jsonl", f"{FIRST}\n\n{SECOND[:-9]}\n", "line 3: not valid JSON"),
    ("jsonl", '{"id": "a", "id": "b"}', 'line 1: the key "id" is given twice'),
    ("jsonl", '{"id": "a", "\\u001b[2J": 1}', r'no "input" key (found: id, \x1b[2J)'),
    ("jsonl", '{"id": "a", "input": "\\ud83d"}', "half a character"),
    ("jsonl", '{"id": "a", "input": "x", "expceted": {}}', 'rename it to "expected"'),
    ("jsonl", '{"id": "a", "input": "x", "expected": {"f": []}}', '"f" has no keywords'),
    ("jsonl", '{"id": "a", "input": "x", "expected": {"f": [["p"]]}}', "a list or an object"),
    ("jsonl", '{"id": "a", "input": "x", "grader": {"f": "exact"}}', "no expected field"),
    ("json", f"[{FIRST}, 3]", "task 2: not a task"),
    ("json", "[" * 100_000, "nested more than 100"),
    ("yaml", "[" * 100_000, "nested more than 100"),
    ("yaml", YAML + "- id: 1\n  input: x", 'line 10: the id "1" is also on line 1'),
    ("yaml", "id: a\ninput: x\nid: b", 'line 3: the key "id" is given twice'),
    ("yaml", "id: a\ninput: Error: full", "line 2: not valid YAML"),
    ("yaml", "id: é\ninput: Café fixed in PR #42 today", 'line 2: YAML drops the text from "#42"'),
    ("yaml", "id: a\ninput: !!python/name:int x", "tag"),
    ("yaml", "&a [*a]", "no finished anchor"),
    ("yaml", "k0: &k0 []\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(200)), "nested more than"),
    ("yaml", "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)), "aliases"),
    ("yaml", f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "larger than 64 MiB"),
]


@pytest.mark.parametrize(("suffix", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_an_ambiguous_file_names_its_place_and_cause(load, suffix, content, message):
    with pytest.raises(InputError) as raised:
        load(suffix, content)
    assert f"tasks.{suffix}" in str(raised.value)
    assert message in str(raised.value)


def test_a_missing_file_lists_the_bundled_sets(tmp_path):
    with pytest.raises(InputError, match=r"no such file.*long-incidents"):
        load_tasks("incident")
    with pytest.raises(InputError, match="cannot be read"):
        load_tasks(tmp_path)


@pytest.mark.parametrize("suffix", ["jsonl", "yaml", "csv"])
def test_a_20_mb_input_arrives_whole(load, suffix):
    source = "[1234567]," * 2_100_000
    text = f'id,input\na,"{source}"' if suffix == "csv" else json.dumps({"id": "a", "input": source})
    whole = load(suffix, text)[0].input == source
    assert whole


def test_an_oversized_file_is_refused(tmp_path):
    path = tmp_path / "big.jsonl"
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 64 MiB"):
        load_tasks(path)


@pytest.mark.parametrize("suffix", ["json", "yaml", "csv"])
def test_too_many_values_are_refused(load, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="keys and values"):
        load(suffix, "id,input\n" + "," * 200 if suffix == "csv" else json.dumps([0] * 200))


def test_keywords_in_a_cell_count_towards_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="keys and values"):
        load("csv", "id,input,f\na,x," + "k|" * 200 + "k")
