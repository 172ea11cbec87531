"""A store in a folder that is the project's own."""

import subprocess

import pytest

from handoff_trace.store.reader import Store
from tests.store.samples import span, write

USERS = {
    "notes.txt": "mine",
    "journal/2026.12.24.jsonl": '{"a": 1}\n',
    "journal/2026.12.lock": "",
    "cache/summaries/q1.md": "mine",
    "cache/summaries/2026/q2.md": "mine",
    "set-aside/legal.notice": "mine",
}


def git(folder, *words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True)


def use(store, cli):
    """Leaves a database, a cache, a journal and a line that is set aside."""
    torn = write(store, [span(0, "kept"), span(1, "gone")])
    torn.write_bytes(torn.read_bytes() + b"garbage\n")
    cli("summary", "gone", "--store", store.folder)
    assert cli("rm", "gone", "--yes", "--store", store.folder).exit_code == 0
    cli("summary", "kept", "--store", store.folder)
    write(store, [span(2, "kept")])


def add_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("own_ignore", [{}, {".gitignore": "*.tmp"}])
def test_the_users_files_stay_as_they_are_and_ours_are_hidden(tmp_path, cli, own_ignore):
    store = Store(tmp_path / "project" / "a [1]" / "traces")
    add_files(store.folder, USERS | own_ignore)
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(tmp_path / "project", *words)
    use(store, cli)
    assert git(store.folder, "status", "--porcelain", "-uall") == ""


@pytest.mark.parametrize("before", [None, {}, {".gitignore": "*.tmp"}])
def test_files_that_the_user_adds_later_are_not_hidden(store, cli, before):
    if before is not None:
        store.folder.mkdir()
        add_files(store.folder, before)
    use(store, cli)
    add_files(store.folder, USERS | {"ignored.tmp": ""})
    git(store.folder, "init", "-q")
    shown = git(store.folder, "ls-files", "--others", "--exclude-standard").split()
    assert set(shown) == {*USERS, *(before or ["ignored.tmp"])}
