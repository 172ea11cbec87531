import os
import shutil
import subprocess
import sys
import threading

import pytest

from handoff_trace.store import background, journal
from handoff_trace.store.journal import Journal, list_segments
from tests.store.samples import in_database, names, seen, segments, span, write


def test_nothing_is_created_until_a_span_is_written(store):
    Journal(store.folder).append([])
    assert store.runs() == []
    assert store.fold()
    assert not store.folder.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_store_is_private_to_its_user(store):
    write(store, [span(0)], fold=True)
    for path in (store.folder, store.folder / "traces.duckdb", write(store, [span(1)])):
        assert path.stat().st_mode & 0o077 == 0


def test_a_segment_is_sealed_once_a_later_one_exists_or_its_writer_is_gone(store, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_BYTES", 1)
    writer = Journal(store.folder)
    writer.append([span(0)])
    writer.append([span(1)])
    assert [(each.sealed, each.writer_alive) for each in list_segments(store.folder)] == [(True, True), (False, True)]
    writer.close()
    assert [(each.sealed, each.writer_alive) for each in list_segments(store.folder)] == [(True, False), (True, False)]


def test_threads_share_a_journal(store):
    writer = Journal(store.folder)
    threads = [
        threading.Thread(target=lambda first=first: [writer.append([span(first + n)]) for n in range(50)])
        for first in range(0, 200, 50)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    writer.close()
    assert seen(store) == names(range(200))


def test_a_write_cut_short_by_ctrl_c_does_not_take_the_next_span_with_it(store, monkeypatch):
    writer, real = Journal(store.folder), os.write

    def half(descriptor, data):
        real(descriptor, data[:40])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "write", half)
        writer.append([span(0)])
    writer.append([span(1)])
    writer.close()
    assert seen(store) == ["step-1"]


@pytest.mark.skipif(sys.platform == "win32", reason="open files cannot be deleted")
def test_recording_goes_on_in_a_new_store_when_the_folder_is_deleted(store):
    writer = Journal(store.folder)
    writer.append([span(0)])
    shutil.rmtree(store.folder)
    writer.append([span(1)])
    assert [run.live for run in store.runs()] == [True]
    assert seen(store) == ["step-1"]
    writer.close()


def test_a_long_recording_is_folded_by_another_process_while_it_runs(store):
    program = f"""
import sys, threading
import handoff_trace as ht
from handoff_trace.store import background
background.FOLD_BYTES = 20_000
with ht.run("long"):
    with ht.step("early") as step:
        step.output("x" * {30_000})
    for thread in threading.enumerate():
        if thread.name == "handoff-trace-fold":
            thread.join()
    print("duckdb" in sys.modules, flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"False"
        assert in_database(store, "SELECT name FROM spans WHERE end_ns IS NOT NULL") == ["early"]
    assert in_database(store) == ["long", "early"]
    assert not segments(store)


def test_a_slow_recording_is_folded_after_a_while(store, monkeypatch):
    starts = []
    monkeypatch.setattr(background.BackgroundFolder, "start", lambda self: starts.append(self))
    writer = Journal(store.folder, keep_folded=True)
    writer.append([span(0)])
    assert not starts
    monkeypatch.setattr(background, "FOLD_SECONDS", 0.0)
    writer.append([span(1)])
    writer.close()
    assert len(starts) == 1


def test_what_short_processes_left_counts_towards_a_fold(store, monkeypatch):
    starts = []
    monkeypatch.setattr(background.BackgroundFolder, "start", lambda self: starts.append(self))
    monkeypatch.setattr(background, "FOLD_BYTES", 10**6)
    for number in range(4):
        assert not starts
        writer = Journal(store.folder, keep_folded=True)
        writer.append([span(number, text="x" * 250_000)])
        writer.close()
    assert starts
