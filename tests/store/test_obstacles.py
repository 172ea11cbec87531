"""In each case the traced program carries on, the user gets one message, and nothing readable is discarded."""

import json
import os
import shutil
import struct
import subprocess
import sys

import duckdb
import pytest

from handoff_trace.store.engine import DatabaseCopy
from handoff_trace.store.reader import Store
from tests.store.samples import in_database, names, noise, seen, segments, shell, span, write

pytestmark = pytest.mark.slow

PROGRAM = """
import base64, os, sys
import handoff_trace as ht
with ht.run("program"):
    for number in range(int(sys.argv[1])):
        with ht.step(f"new-{number}") as step:
            step.output(base64.b64encode(os.urandom(15_000)).decode())
print("carried on")
"""
LS = [sys.executable, "-m", "handoff_tui", "ls", "--json"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits, mounts or capabilities")


def traced(steps=1, *, before="", prefix=()):
    """Run a traced program, and return what the tracer said."""
    environment = {name: value for name, value in os.environ.items() if name != "HANDOFF_TRACE_STRICT"}
    command = [*prefix, sys.executable, "-c", before + PROGRAM, str(steps)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stdout) == (0, "carried on\n"), result.stderr
    return result.stderr.splitlines()


def spans_listed(stdout):
    return sum(run["spans"] for run in json.loads(stdout)["runs"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", ['it\'s "quoted"', "a*[bc]{d,e}", "what?", "données 日本 🙂", "100% #1; x=y", "checksum"]
)
def test_any_folder_name_works(tmp_path, cli, name):
    if sys.platform == "win32" and set(name) & set('"*?'):
        pytest.skip("not a name on Windows")
    store = Store(tmp_path / name)
    write(store, [span(0, "a")], fold=True)
    write(store, [span(1, "b")], fold=True)
    write(store, [span(2, "c")])
    assert seen(store) == names(range(3))
    assert cli("rm", "b", "--yes", "--store", store.folder).exit_code == 0
    assert (in_database(store), store.notices()) == (names([0, 2]), [])
    assert [path.name for path in tmp_path.iterdir()] == [name]


@linux_only
def test_a_folder_name_that_is_not_utf8_keeps_its_spans_in_journals(tmp_path):
    store = Store(tmp_path / os.fsdecode(b"caf\xe9"))
    write(store, [span(0)])
    assert not store.fold()
    assert seen(store) == ["step-0"]
    assert "UTF-8" in "".join(store.notices())


def test_a_store_path_that_is_a_file(store, cli):
    store.folder.write_text("mine")
    (message,) = traced()
    assert str(store.folder) in message
    result = cli("ls")
    assert (result.exit_code, result.stderr) == (
        2,
        f"handoff-trace: The store {store.folder} is a file. Give a folder.\n",
    )
    assert store.folder.read_text() == "mine"


def test_naming_the_database_for_the_store_points_to_its_folder(store, cli):
    write(store, [span(0)], fold=True)
    assert f"Give its folder, {store.folder}." in cli("ls", "--store", store.folder / "traces.duckdb").stderr


@pytest.mark.parametrize("read_only", [False, True])
def test_a_database_held_by_a_shell(store, cli, read_only):
    write(store, [span(0)], fold=True)
    with shell(store, read_only=read_only) as holder:
        (message,) = traced()
        assert f"(PID {holder.pid})" in message
        result = cli("ls", "--json")
        assert (result.exit_code, spans_listed(result.stdout)) == (0, 3)
        (message,) = result.stderr.splitlines()
        assert f"(PID {holder.pid})" in message
        assert seen(store) == ["step-0", "new-0"]
        assert cli("rm", "r", "--yes").exit_code == 3
    assert store.fold()
    assert (seen(store), store.obstacle) == (["step-0", "new-0"], None)
    assert in_database(store) == ["step-0", "program", "new-0"]


def test_a_held_database_that_cannot_be_copied_leaves_the_journals_and_passes_no_check(store, cli, monkeypatch):
    monkeypatch.setattr(DatabaseCopy, "copied", lambda folder: None)
    write(store, [span(0, "old")], fold=True)
    write(store, [span(1, "new")])
    with shell(store):
        assert (seen(store), store.partial) == (["step-1"], True)
        assert "Only the spans in the journals" in store.notices()[0]
        assert cli("check", "old").exit_code == cli("check", "new").exit_code == 3
    assert (seen(store), store.partial) == (names(range(2)), False)


def test_what_a_killed_shell_left_in_its_log_is_kept(store):
    write(store, [span(0)], fold=True)
    with shell(store, first="CREATE TABLE notes AS SELECT 'mine'") as holder:
        holder.kill()
    assert (store.folder / "traces.duckdb.wal").exists()
    assert seen(store) == ["step-0"]
    write(store, [span(1)], fold=True)
    assert (in_database(store), in_database(store, "FROM notes")) == (names(range(2)), ["mine"])


def test_a_log_that_a_killed_shell_left_torn_does_not_crash_a_fold(store):
    write(store, [span(0)], fold=True)
    with shell(store, first="CREATE TABLE notes AS SELECT 'mine'; INSERT INTO notes VALUES ('torn')") as holder:
        holder.kill()
    log = store.folder / "traces.duckdb.wal"
    log.write_bytes(log.read_bytes()[:-9])
    write(store, [span(number) for number in range(1, 5000)])
    folding = f"from handoff_trace.store.reader import Store; assert Store({str(store.folder)!r}).fold()"
    assert subprocess.run([sys.executable, "-c", folding]).returncode == 0
    assert (in_database(store), in_database(store, "FROM notes")) == (names(range(5000)), ["mine"])


@pytest.mark.parametrize("read_only", [False, True])
def test_a_traced_program_that_has_the_database_open(store, read_only):
    write(store, [span(0)], fold=True)
    opening = f"import duckdb; mine = duckdb.connect({str(store.folder / 'traces.duckdb')!r}, read_only={read_only})"
    (message,) = traced(before=opening)
    assert "this program's own connection" in message
    assert store.fold()
    assert in_database(store) == ["step-0", "program", "new-0"]


@linux_only
def test_reading_does_not_drop_the_lock_of_the_programs_own_connection(store):
    write(store, [span(0)], fold=True)
    write(store, [span(1)])
    with duckdb.connect(store.folder / "traces.duckdb"):
        assert not store.fold()
        assert seen(store) == ["step-1"]
        assert f"(PID {os.getpid()})" in subprocess.run(LS, capture_output=True, text=True).stderr


def test_a_store_from_a_newer_version_is_untouched(store, cli):
    write(store, [span(0)], fold=True)
    with duckdb.connect(store.folder / "traces.duckdb") as connection:
        connection.execute("UPDATE meta SET value = '99' WHERE key = 'format'; DROP TABLE journal_offsets")
    before = contents(store.folder)
    (message,) = traced()
    assert "format 99" in message
    before = contents(store.folder) | before
    for command in (["ls"], ["check"], ["sql", "SELECT 1"], ["rm", "r", "--yes"]):
        result = cli(*command)
        assert (result.exit_code, len(result.stderr.splitlines())) == (3, 1)
        assert "Upgrade handoff-trace" in result.stderr
    assert contents(store.folder) == before
    assert b"new-0" in segments(store)[0].read_bytes()


def test_a_file_from_a_newer_duckdb_is_not_taken_for_a_damaged_one(store, cli):
    write(store, [span(0)], fold=True)
    path = store.folder / "traces.duckdb"
    data = bytearray(path.read_bytes())
    data[12:20] = (5000).to_bytes(8, "little")
    checksum = 5381
    for (word,) in struct.iter_unpack("<Q", data[8:4096]):
        checksum ^= word * 0xBF58476D1CE4E5B9 % 2**64
    data[:8] = checksum.to_bytes(8, "little")
    path.write_bytes(data)
    write(store, [span(1)])
    assert "newer version" in cli("ls").stderr
    assert path.read_bytes() == data


@pytest.fixture
def unprivileged():
    """A command's prefix under which permissions count, even for root."""
    if os.geteuid():
        return []
    if not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


@linux_only
def test_a_read_only_folder(store, unprivileged):
    write(store, [span(0)], fold=True)
    write(store, [span(1)])
    before = contents(store.folder)
    subprocess.run(["chmod", "-R", "a-w", store.folder], check=True)
    try:
        (message,) = traced(prefix=unprivileged)
        assert "Permission denied" in message
        result = subprocess.run([*unprivileged, *LS[:3], "summary", "r", "--json"], capture_output=True, text=True)
        assert (result.returncode, spans_listed(result.stdout)) == (0, 2)
        (message,) = result.stderr.splitlines()
        assert "Permission denied" in message
    finally:
        subprocess.run(["chmod", "-R", "u+w", store.folder], check=True)
    assert contents(store.folder) == before


@linux_only
def test_a_journal_that_cannot_be_read_blocks_no_other(store, unprivileged):
    segment = write(store, [span(0)])
    segment.chmod(0)
    write(store, [span(1)])
    result = subprocess.run([*unprivileged, *LS], capture_output=True, text=True)
    (message,) = result.stderr.splitlines()
    assert f"{segment} cannot be read" in message
    assert (spans_listed(result.stdout), in_database(store), segments(store)) == (1, ["step-1"], [segment])


@linux_only
def test_a_limit_on_file_size_loses_no_span(store):
    write(store, [span(0)], fold=True)
    (message,) = traced(40, before="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))")
    assert "File too large" in message
    assert store.fold()
    assert seen(store) == ["step-0", *(f"new-{number}" for number in range(40))]
    assert store.notices() == []


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A store on a real file system of 2 MiB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    monkeypatch.setenv("HANDOFF_TRACE_STORE", str(disk / "store"))
    yield Store(disk / "store")
    subprocess.run(["umount", "--lazy", disk], check=True)


@linux_only
def test_a_full_disk(small_disk, cli):
    write(small_disk, [span(0, text=noise(50_000))], fold=True)
    (message,) = traced(200)
    assert "No space left on device" in message
    kept = seen(small_disk)
    assert kept[:81] == ["step-0", *(f"new-{number}" for number in range(80))]
    result = cli("summary", "r", "program", "--json")
    (message,) = result.stderr.splitlines()
    assert (result.exit_code, "No space left on device" in message) == (0, True)
    subprocess.run(["mount", "-o", "remount,size=20m", small_disk.folder.parent], check=True)
    assert small_disk.fold()
    assert (seen(small_disk), segments(small_disk), small_disk.notices()) == (kept, [], [])


@linux_only
def test_rm_frees_a_full_disk(small_disk, cli):
    write(small_disk, [span(0)], fold=True)
    traced(200)
    assert cli("rm", "program", "--yes").exit_code == 0
    assert seen(small_disk) == ["step-0"]
    assert shutil.disk_usage(small_disk.folder).free > 1_500_000
