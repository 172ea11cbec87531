"""Whether a real package's tests end the same when its code is watched, and what the watch costs there.

    python benchmarks/watched_suite.py PYTHON PACKAGE FOLDER

PYTHON has the package and pytest installed, and FOLDER holds the package's tests. In the watched run every twentieth
test ends with a scripted model call, so that all that the tests have cut is searched for in a prompt.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from measuring import COMMAND, cost_of, report

PLUGIN = """
import itertools
import handoff_trace as ht

tests = itertools.count()

def pytest_runtest_teardown(item):
    if next(tests) % 20 == 0:
        with ht.llm_call({"model": "scripted", "messages": [{"role": "user", "content": item.nodeid}]}) as call:
            call.reply("The test has ended, and nothing more is to be done about it.")
"""


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {(case.get("classname"), case.get("name")): "".join(part.tag for part in case) or "passed" for case in cases}


def main():
    if len(sys.argv) != 4:
        print("Not run: pass PYTHON PACKAGE FOLDER.")
        return
    python, package, tests = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calling.py").write_text(PLUGIN)
        os.environ.update(PYTHONPATH=folder, HANDOFF_TRACE_STORE=f"{folder}/store", HANDOFF_TRACE_STRICT="1")
        pytest = (python, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--import-mode=append", tests)
        bare = cost_of(*pytest, f"--junitxml={folder}/bare.xml", status=None)
        watching = (COMMAND, "exec", "--watch", package, "--", *pytest, "-p", "calling")
        watched = cost_of(*watching, f"--junitxml={folder}/watched.xml", status=None)
        before, after = outcomes(f"{folder}/bare.xml"), outcomes(f"{folder}/watched.xml")
    differing = sorted(test for test in before.keys() | after.keys() if before.get(test) != after.get(test))
    report(f"{package}, bare", ", ".join(f"{count:,} {how}" for how, count in Counter(before.values()).items()))
    report("  tests that end otherwise when watched", str(len(differing)), "0", not differing)
    report("  CPU, traced and watched", f"{watched.cpu_seconds / bare.cpu_seconds:.1f}× {bare.cpu_seconds:.0f} s bare")
    for test in differing:
        print(*test, before.get(test), "->", after.get(test))


if __name__ == "__main__":
    main()
