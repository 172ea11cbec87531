"""What holds for every format: growth, forks, size and bad input."""

import gzip
import json
import random

import pytest

from handoff_trace.otlp.importing import import_sources
from handoff_trace.store.reader import Store
from handoff_trace.transcripts import building
from tests.transcripts.writing import SAMPLES, Claude, imported, prompt, unseen, usage, write

COMPACTION = SAMPLES / "claude_compaction.jsonl"


def outline(analyses):
    return [(node.span.span_id, node.status, node.span.attributes) for each in analyses for node in each.trace.nodes]


@pytest.mark.parametrize(("name", "cuts"), [("claude_compaction", (3, 4, 12)), ("codex_opaque_compaction", (6, 11))])
def test_a_file_that_has_grown_gives_what_one_import_of_it_gives(store, tmp_path, name, cuts):
    lines, file = (SAMPLES / f"{name}.jsonl").read_bytes().splitlines(keepends=True), tmp_path / "s.jsonl"
    # The last is an older copy. Each ends in a line that is half written.
    for cut in (*cuts, len(lines), cuts[0]):
        file.write_bytes(b"".join(lines[:cut]) + lines[-1][:40])
        result = import_sources(store, [str(file)])
        assert (result.problems, "damaged" in result.sentence) == ((), False)
    file.write_bytes(b"".join(lines))
    assert import_sources(store, [str(file)]).stored == 0
    assert outline(imported(store, file)) == outline(imported(Store(tmp_path / "once"), file))


@pytest.mark.parametrize("start", [0, 2], ids=["whole", "from the compaction"])
@pytest.mark.parametrize("together", [True, False])
def test_a_forks_copies_are_counted_once(store, tmp_path, start, together):
    original = Claude().user("First.").reply("One.").compact("In short.").user("Second.").reply("Two.")
    fork = Claude("f", 60, sessionId="f")
    fork.rows, fork.last = [row | {"sessionId": "f"} for row in original.rows[start:]], original.last
    first = write(tmp_path / "p" / "a.jsonl", fork.user("Other.").reply("Three.").rows)
    write(tmp_path / "p" / "b.jsonl", original.user("Third.").reply("Four.").rows)
    if not together:
        imported(store, first)
    assert usage(imported(store, tmp_path / "p")).llm_calls == 4


def turns(count):
    rows = Claude().user("Work through the list.")
    for number in range(count):
        rows.call(f"t{number}").result(f"t{number}", f"Item {number} is done. " * 20)
    return rows


def test_the_store_grows_with_the_file_and_not_with_the_square_of_its_turns(tmp_path):
    sizes = []
    for count in (20, 200):
        store = Store(tmp_path / str(count))
        import_sources(store, [str(write(tmp_path / "s.jsonl", turns(count).rows))])
        sizes += store.read(lambda connection: connection.execute("SELECT sum(size) FROM stored_rows").fetchone())
    assert sizes[1] < 11 * sizes[0]


def test_a_long_session_goes_on_in_a_new_trace_at_a_compaction(store, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "TRACE_CHARS", 2000)
    rows = turns(3).reply("Three are done.").compact("Three items are done.").user("Go on.").reply("Going on.")
    first, second = imported(store, write(tmp_path / "s.jsonl", rows.rows))
    compaction, after = second.trace.calls
    assert (first.trace.run_id, usage([first, second]).llm_calls) == (second.trace.run_id, 5)
    assert prompt(compaction) == [*prompt(first.trace.calls[-1]), ("assistant", "Three are done.")]
    assert prompt(after) == [("context", "Three items are done."), ("user", "Go on.")]


SAVED = {
    "with a byte-order mark and CRLF": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "as UTF-16": lambda data: data.decode().encode("utf-16"),
    "compressed": gzip.compress,
    "with blank lines": lambda data: data.replace(b"\n", b"\n\n"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_transcript_is_read_however_it_was_saved(store, tmp_path, how):
    (tmp_path / "s.jsonl").write_bytes(SAVED[how](COMPACTION.read_bytes()))
    assert usage(imported(store, tmp_path / "s.jsonl")).output_tokens == 733


def test_a_transcript_may_come_on_standard_input(cli):
    assert cli("import", "-", input=COMPACTION.read_bytes()).exit_code == 0
    assert json.loads(cli("summary", "--json").stdout)["runs"][0]["llm_calls"] == 5


def test_unknown_and_damaged_rows_are_skipped_and_counted(store, tmp_path):
    rows = turns(2).reply("Done.").rows
    rows[2]["message"] = None
    file = write(tmp_path / "s.jsonl", [*rows, {"type": "hologram"}, {"type": "hologram"}])
    sentence = import_sources(store, [str(file)]).sentence
    assert "Skipped 2 rows of an unknown type (hologram). Skipped 1 damaged line, starting with line 3" in sentence
    (analysis,) = imported(store, file)
    assert "damaged lines" in unseen(analysis)
    assert analysis.findings == []


def test_what_is_no_transcript_is_called_so(cli, tmp_path):
    file = write(tmp_path / "p" / "people.jsonl", [{"name": "Ada", "role": "admin"}])
    for path, words in ((file, "it is no transcript"), (file.parent, "no transcript was found in this folder")):
        result = cli("import", path)
        assert (result.exit_code, words in result.stderr) == (2, True)


def test_secrets_are_masked(store, tmp_path):
    key = "sk-ant-api03-" + "Zx9Qw7Lm2Np4" * 6
    rows = Claude().user(f"Use {key}.").call("t", command=f"echo {key}").result("t", key).reply("Done.").rows
    assert key not in str(outline(imported(store, write(tmp_path / "s.jsonl", rows))))


def damaged(rng, value):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.2:
        return rng.choice([None, 7, "", "text", [], [None], [[]], {}, {"type": []}, True, 1e300, "\ud800"])
    key = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    value[key] = damaged(rng, value[key])
    return value


def test_no_value_of_the_wrong_type_stops_an_import_or_its_analysis(store, tmp_path):
    rng = random.Random(0)
    for sample in sorted(SAMPLES.rglob("*.json*")):
        for number in range(25):
            rows = [json.loads(line.replace("-4", f"-{number}")) for line in sample.read_text().splitlines()]
            write(
                tmp_path / "p" / str(number) / sample.name, [damaged(rng, r) if rng.random() < 0.4 else r for r in rows]
            )
    assert len(imported(store, tmp_path / "p")) > 50
