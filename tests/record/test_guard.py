"""The tracer's own failures stay away from the program, and the program's own exceptions reach it."""

import ctypes
import functools
import gc
import signal
import sys
import threading

import pytest

import handoff_trace as ht
from handoff_trace.record import guard, recorder, snapshot
from handoff_trace.record.privacy.masker import Masker
from handoff_trace.store.journal import Journal
from tests.record.reading import by_name

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


class TimeLimit(Exception):
    pass


class Limiter:
    def __call__(self, signum, frame):
        self.give_up()

    def give_up(self):
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        raise ValueError("too slow")


def raising(error, *_):
    raise error


HANDLERS = {
    TimeLimit: functools.partial(raising, TimeLimit),
    TimeoutError: lambda signum, frame: raising(TimeoutError("too slow")),
    ValueError: Limiter(),
}
PLACES = {"copying": (snapshot, "shape_of"), "masking": (Masker, "text"), "writing": (Journal, "_write")}


@pytest.fixture(autouse=True)
def forgiving(store, monkeypatch):
    monkeypatch.delenv(guard.STRICT_VARIABLE)
    before = signal.getsignal(signal.SIGUSR1)
    yield
    signal.signal(signal.SIGUSR1, before)


def once_before(monkeypatch, owner, name, action):
    real = getattr(owner, name)

    def interrupted(*args):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*args)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", HANDLERS)
def test_what_a_signal_handler_raises_reaches_the_program(store, monkeypatch, capsys, kind, place):
    signal.signal(signal.SIGUSR1, HANDLERS[kind])
    with ht.run("r"):
        with pytest.raises(kind), ht.step("s") as step:
            once_before(monkeypatch, *PLACES[place], lambda: signal.raise_signal(signal.SIGUSR1))
            step.output(("password=hunter22",))
        with ht.step("next"):
            pass
    assert capsys.readouterr().err == ""
    assert all(by_name(store)[name].end_ns for name in ("s", "next"))


def test_what_another_thread_raises_in_this_one_reaches_the_program():
    rows = [{"id": number, "tags": ("a", "b")} for number in range(50_000)]
    # Python ignores what is raised in a finaliser, such as one of an earlier test's garbage.
    gc.collect()
    send = functools.partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.c_ulong(threading.get_ident()))
    with ht.run("r"), pytest.raises(TimeLimit), ht.step("s") as step:
        threading.Timer(0.05, send, [ctypes.py_object(TimeLimit)]).start()
        for _ in range(100):
            step.output(rows)


@pytest.mark.parametrize("error", [TimeLimit(), TimeoutError(), ValueError("a bug")])
def test_a_failure_inside_the_tracer_is_one_warning(monkeypatch, capsys, error):
    with ht.run("r"):
        monkeypatch.setattr(recorder, "has_large", lambda span: raising(error))
        assert ht.step("s")(len)("abc") == 3
    assert capsys.readouterr().err.count("the trace is incomplete") == 1


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_run_in_which_the_tracer_failed_does_not_pass_for_one_without_losses(cli, when):
    def hooking():
        raise ImportError

    def fail_if(now):
        return now == when and guard.guarded(hooking)()

    fail_if("before")
    with ht.run("r"), ht.task("t"):
        ht.handoff("Ship seven lamps to Leeds.", producer="a", consumer="b")
    fail_if("after")
    recorder.end_recordings()
    report = cli("check").stdout
    assert "No losses" not in report
    assert report.count("hooking failed with ImportError") == 1
