import asyncio
import contextvars
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import handoff_trace as ht
from handoff_trace.spans import keys
from tests.record.reading import given, journal_text, output, python, script, spans


@ht.step
def work(label):
    return label


def parents(store):
    names = {span.span_id: span.name for span in spans(store)}
    return {given(span)["label"]: names.get(span.parent_id) for span in spans(store) if span.name == "work"}


def test_a_thread_carries_the_scope_that_started_it(store):
    class Subclass(threading.Thread):
        def run(self):
            work("subclass")

    with ht.run("r"), ht.task("t"):
        for thread in (threading.Thread(target=work, args=("target",)), Subclass()):
            thread.start()
            thread.join()
            assert "run" not in vars(thread)
    assert parents(store) == {"target": "t", "subclass": "t"}


def test_each_job_of_a_pool_has_the_scope_that_gave_it(store):
    with ht.run("r"), ThreadPoolExecutor(1) as executor, ThreadPool(1) as pool:
        for name in "ab":
            with ht.task(name):
                executor.submit(work, label=f"executor {name}").result()
                pool.map(work, [f"map {name}"])
                list(pool.imap(func=work, iterable=[f"imap {name}"]))
    assert parents(store) == {f"{way} {name}": name for name in "ab" for way in ("executor", "map", "imap")}


def test_a_job_given_outside_any_run_is_not_recorded_in_another_threads(store):
    with ThreadPoolExecutor(1) as executor, ht.run("r"):
        executor.submit(work, "inside").result()
        contextvars.Context().run(executor.submit, work, "outside").result()
    assert list(parents(store)) == ["inside"]


async def test_the_event_loops_executor_carries_the_scope(store):
    with ht.run("r"), ht.task("t"):
        await asyncio.get_running_loop().run_in_executor(None, work, "job")
    assert parents(store) == {"job": "t"}


def test_many_threads_lose_no_span(store):
    with ht.run("r"), ThreadPoolExecutor(8) as executor:
        list(executor.map(work, range(400)))
    assert sorted(map(output, spans(store, "step"))) == list(range(400))


WORKERS = """
    import multiprocessing, os, re, sys
    from concurrent.futures import ProcessPoolExecutor
    import handoff_trace as ht

    @ht.step
    def work(label, key="", note=""):
        return label

    def leave(label):
        work(label, key="sk-q7Xw3kLp0Zr8Vb2NmQ", note="ada@example.com 555-0100")
        os._exit(0)

    def addresses(text):
        return re.findall(r"\\S+@\\S+", text)

    if __name__ == "__main__":
        ht.init(mask=[addresses, r"555-\\d+"], report=False)
        context = multiprocessing.get_context(sys.argv[1])
        process = context.Process(target=leave, args=("first",))
        process.start()
        process.join()
        with ProcessPoolExecutor(1, context) as executor:
            for name in "ab":
                with ht.task(name):
                    executor.submit(work, name, key="sk-q7Xw3kLp0Zr8Vb2NmQ").result()
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_worker_processes_join_the_run_and_mask_alike(store, tmp_path, method):
    result = python(script(tmp_path, WORKERS), method)
    assert (result.returncode, result.stderr) == (0, "")
    assert parents(store) == {"first": "app", "a": "a", "b": "b"}
    assert len(store.runs()) == 1
    assert all(span.end_ns for span in spans(store))
    inputs = [given(span) for span in spans(store, "step")]
    assert len({each["key"] for each in inputs}) == 1
    assert not any(word in f"{inputs}{journal_text(store)}" for word in ("q7Xw", "ada@", "555-0"))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_run_that_only_workers_record_in_is_one_run_and_is_ended(store, tmp_path, method):
    source = """
        import multiprocessing, sys
        import handoff_trace as ht

        ht.init(report=False)

        @ht.step
        def work(label):
            return label

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                print(pool.map(work, range(4)))
    """
    result = python(script(tmp_path, source), method)
    assert (result.stdout, result.stderr) == ("[0, 1, 2, 3]\n", "")
    [run] = store.runs()
    assert (run.spans, run.head.attributes[keys.KIND], bool(run.head.end_ns)) == (5, "run", True)
    assert not list(store.folder.rglob("*.joined"))


def test_a_worker_that_calls_init_itself_ends_its_own_run(store, tmp_path):
    source = """
        import multiprocessing
        import handoff_trace as ht

        def work():
            ht.init(report=False)
            ht.step(len)("abc")

        if __name__ == "__main__":
            multiprocessing.Process(target=work).start()
    """
    python(script(tmp_path, source), check=True)
    assert [bool(run.head.end_ns) for run in store.runs()] == [True]
