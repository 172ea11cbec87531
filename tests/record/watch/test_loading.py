"""The program's code is watched however Python comes to run it, and what is not watched is named."""

import os
import sys

import pytest

pytestmark = pytest.mark.slow

TICKET = "My lamp arrived with a cracked shade, and the box was soaked through. The order number is 5013, from May."
WORK = f"""
    def work(ticket={TICKET!r}):
        return ask("Answer this ticket: " + ticket[:40])
"""
MAIN = WORK + "    if __name__ == '__main__':\n        work()\n"


@pytest.mark.parametrize(
    "start",
    [
        ["app.py"],
        ["-m", "app"],
        ["-c", "import app; app.work()"],
        ["-W", "error", "app.py"],
    ],
    ids=" ".join,
)
def test_a_script_or_module_is_watched(project, start):
    project.write(MAIN).exec(*start)
    assert project.losses() == [("truncated", project.line("[:40]"))]


def test_a_script_that_a_profiler_compiles_is_named(project):
    project.write(MAIN).exec("-m", "cProfile", "-o", "profile", "app.py")
    assert "app.py, loaded by a loader or debugger of its own" in project.not_seen()


def test_a_command_is_watched(project):
    project.write("", "calls.py").exec("-c", f"from calls import ask\nask('Answer this: ' + {TICKET!r}[:40])")
    assert project.cuts() == ["<string>:2"]


def test_a_test_module_and_its_conftest_are_watched_also_when_pytest_has_them_cached(project):
    project.write(WORK + "    def test_work(short):\n        assert work() == ask(short)\n", "test_app.py")
    fixture = f"import pytest\n@pytest.fixture\ndef short():\n    return {TICKET!r}[-50:]\n"
    project.write(fixture, "conftest.py", prelude=False)
    project.exec("-m", "pytest", flags=["--no-watch"])
    project.exec("-m", "pytest")
    assert project.cuts() == ["conftest.py:4", project.line("[:40]", "test_app.py")]


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
@pytest.mark.parametrize("is_execed", [True, False], ids=["exec", "init"])
def test_a_worker_is_watched(project, method, is_execed):
    if method != "spawn" and sys.platform == "win32":
        pytest.skip("Windows only spawns")
    main = f"""
        import multiprocessing
        import handoff_trace
        handoff_trace.init(report=False)
        import jobs
        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                pool.apply(jobs.work)
    """
    project.write(WORK, "jobs.py").write(main, prelude=False)
    project.exec() if is_execed else project.run(sys.executable, "app.py")
    assert project.losses() == [("truncated", project.line("[:40]", "jobs.py"))]


def test_after_init_later_imports_are_watched_and_the_script_itself_is_named(project):
    project.write(WORK, "jobs.py").write("ht.init(report=False)\nimport jobs\njobs.work()\nprint('abc'[:1])")
    project.run(sys.executable, "app.py")
    assert project.losses() == [("truncated", project.line("[:40]", "jobs.py"))]
    assert "app.py, loaded before init()" in project.not_seen()


def test_an_installed_package_is_watched_only_when_it_is_named(project):
    project.write(WORK, "site-packages/vendor.py").write("import vendor\nvendor.work()", prelude=False)
    project.exec(PYTHONPATH="site-packages")
    assert project.cuts() == []
    project.exec(flags=["--watch", "vendor", "--watch", "vendro"], PYTHONPATH="site-packages")
    assert project.cuts() == [project.line("[:40]", "site-packages/vendor.py").removeprefix("site-packages/")]
    assert "cuts in vendro, which --watch names" in project.not_seen()


def test_no_watch_watches_nothing_and_says_so(project):
    assert "No losses" not in project.write(MAIN).exec(flags=["--no-watch"]).stderr
    assert project.cuts() == []
    assert "not watched (--no-watch)" in project.not_seen()


def test_a_module_that_cannot_be_rewritten_runs_as_it_is_and_is_named(project):
    project.write("def fast():\n    import numba\nshort = 'abc'[:2]", "sums.py", prelude=False)
    assert project.write("import sums\nprint(sums.short)\nask('Hello there.')").exec().stdout == "ab\n"
    assert "sums.py, which ran unwatched: numba reads its bytecode" in project.not_seen()


def test_a_file_in_another_encoding_with_windows_line_ends_gives_its_line(project):
    project.write(MAIN.replace("Answer", "Réponds à"))
    source = "# coding: latin-1\n" + (project.folder / "app.py").read_text(encoding="utf-8")
    (project.folder / "app.py").write_bytes(source.replace("\n", "\r\n").encode("latin-1"))
    project.exec()
    [cut] = project.observations()
    assert (cut.code, cut.expression) == ('return ask("Réponds à this ticket: " + ticket[:40])', "ticket[:40]")


def test_a_notebooks_cells_are_watched_after_init(project):
    project.needs("ipykernel")
    cells = [
        "from calls import ask, ht\nht.init()",
        f"ticket = {TICKET!r}\nshort = ticket[:40]\nshort[:7]",
        "import asyncio\nawait asyncio.sleep(0)\nask('Answer this ticket: ' + short)",
    ]
    driver = f"""
        from jupyter_client.manager import KernelManager
        manager = KernelManager(transport="ipc")
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for cell in {cells!r}:
            assert client.execute_interactive(cell, timeout=120)["content"]["status"] == "ok"
        manager.shutdown_kernel()
    """
    project.write("", "calls.py").write(driver, prelude=False)
    assert (result := project.exec(IPYTHONDIR=project.folder / "ipython")).stdout == "'My lamp''Noted.'"
    [cut] = project.observations()
    assert (cut.source, cut.code, cut.kept) == ("In[2]:2", "short = ticket[:40]", TICKET[:40])
    assert "In[2]:2" in result.stderr and "input → ask: cut" in result.stderr


def test_an_old_python_that_the_program_starts_prints_nothing_of_ours_and_is_named(project):
    old = os.environ.get("TEST_OLD_PYTHON") or pytest.skip("set TEST_OLD_PYTHON to a Python older than 3.11")
    source = f"import subprocess\nsubprocess.run([{old!r}, '-c', 'print(42)'], stderr=subprocess.STDOUT)\nask('Hello.')"
    assert project.write(source).exec().stdout == "42\n"
    assert "3.11 or newer is needed" in project.not_seen()
    assert "3.11 or newer is needed" in project.tool("exec", "--", old, "-c", "pass").stderr
