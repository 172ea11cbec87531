"""`handoff-trace view`."""

import json

import httpx
import pytest

from handoff_tui.commands import view
from tests.viewer import samples

SPAN = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "ask", "startTimeUnixNano": "1000", "endTimeUnixNano": "2000"}
OTLP = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}) + "\n"


@pytest.fixture
def opened(monkeypatch):
    """What the viewer was opened with, in place of a terminal."""
    options = {}
    monkeypatch.setattr(view, "need_terminal", lambda: None)
    monkeypatch.setattr(view, "open_viewer", lambda store, **given: options.update(given))
    return options


def test_without_a_terminal_it_names_the_commands_that_print(cli):
    result = cli("view")
    assert result.exit_code == 2
    assert "handoff-trace check" in result.stderr


def test_a_run_is_found_by_name(cli, store, opened):
    run = samples.relay(store)
    assert cli("view", "relay").exit_code == 0
    assert opened["run_id"] == run.id


def test_a_file_is_imported_and_opened_and_its_bad_line_is_named(cli, store, opened, tmp_path):
    (tmp_path / "spans.jsonl").write_text(OTLP + "{broken\n" + OTLP)
    result = cli("view", tmp_path / "spans.jsonl")
    assert [run.id for run in store.runs()] == [opened["run_id"]]
    assert "line 2" in result.stderr
    assert "1 problem" in opened["notices"].get_nowait()


@pytest.mark.parametrize(("name", "said"), [("absent.json", "There is no file"), ("notes.txt", "notes.txt")])
def test_a_missing_or_unreadable_file_is_an_error(cli, opened, tmp_path, name, said):
    (tmp_path / "notes.txt").write_text("Buy milk.\n")
    result = cli("view", tmp_path / name)
    assert (result.exit_code, opened) == (2, {})
    assert said in result.stderr


def test_a_run_comes_before_a_folder_of_its_name(cli, store, opened, tmp_path, monkeypatch):
    run = samples.relay(store)
    (tmp_path / "relay").mkdir()
    monkeypatch.chdir(tmp_path)
    assert cli("view", "relay").exit_code == 0
    assert opened["run_id"] == run.id


def test_listening_stores_what_is_sent_while_the_viewer_is_open(cli, store, opened, monkeypatch):
    def send(_, listening, **options):
        headers = {"Content-Type": "application/json"}
        httpx.post(f"{listening}/v1/traces", content=OTLP, headers=headers, trust_env=False).raise_for_status()

    monkeypatch.setattr(view, "open_viewer", send)
    assert cli("view", "--listen", "--port", 0).exit_code == 0
    assert [run.spans for run in store.runs()] == [1]
