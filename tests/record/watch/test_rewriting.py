"""A watched program behaves as it does bare."""
# ruff: noqa: E501

import random
import re

import pytest

from tests.record.watch import spellings
from tests.record.watch.watching import PYTHON

ODD = r'''
"""A docstring."""
from __future__ import annotations
import collections, copy, dataclasses, gc, inspect, itertools, marshal, mmap, pickle, sys, textwrap, traceback
import warnings, weakref
import lib

def noisy(value):
    print("evaluated", value)
    return value

class Odd(str):
    def __getitem__(self, part):
        print("asked for", part, "by", sys._getframe(1).f_code.co_name)
        return "odd"
    def __len__(self):
        print("measured")
        return 3
    def split(self, *_):
        print("split by", sys._getframe(1).f_code.co_name)
        return ["a", "b"]

class Loud(dict):
    def get(self, key, default=None):
        warnings.warn("get is old", stacklevel=2)
    def __contains__(self, key):
        print("searched")

class Resource:
    def __del__(self):
        print("freed")

def typed(rows: list[:3], size=[1, 2, 3][:2]) -> "x"[:1]: ...

def frees():
    things = [Resource(), Resource()]
    things[:1], things[0], things[-1], sorted(things, key=id)[:1], collections.deque(things, maxlen=1)
    kept = []
    for thing in things:
        if len(kept) > 0:
            break
        kept.append(thing)

def budget(items):
    kept = []
    for item in items:
        if len(kept) >= 2:
            break
        kept.append(item)
        items.append(0) if isinstance(items, list) else None
    else:
        print("ran out")
    return kept, sorted(locals())

class Body:
    name = "abcdef"
    short = name[:2]
    letters = [letter[:1] for letter in name[2:]]

rows = [1, 2, 3, 4, 5]; rows[:1] = [0]; del rows[4:]; rows[3:] = []; rows[:1] += [9]
print(rows, noisy("abcdef")[noisy(1) : noisy(3)], Odd("abc")[:1], Odd("abc")[0], Odd("a b").split()[0])
print(f"{'abcdef'[:2]=}", f"{3.14159:.2}", f"{noisy('abcdef')!r:.3}", f"{'é'!a:>8.4}", "%.2s|%5.1f" % ("abc", 2), "{:.2}".format("abc"))
print(typed.__annotations__, typed.__defaults__, typed.__code__.co_firstlineno, sorted(vars(Body)), Body.letters)
print(__doc__, __name__, __spec__, __package__, sys.argv, sys.path[0], sorted(globals()), sorted(vars(lib)))
print(inspect.getsource(lib.head), inspect.getsource(budget), inspect.signature(lib.head), len(inspect.stack()))
print(pickle.loads(pickle.dumps(lib.head))("abcdef"), type(lib.head)(marshal.loads(marshal.dumps(lib.head.__code__)), {})("abcdef", 2))
print(budget([1, 2, 3]), budget((1,)), budget(iter("abc")), budget({"a": 1}))
Loud().get("key")
frees(); print("returned")
with mmap.mmap(-1, 8) as mapped:
    print(bytes(memoryview(mapped)[:2]))
grows = bytearray(b"abcdef"); grows[:2]; grows += b"g"
text = "abcdef"
print(text[: (text := 2)], text)
for attempt in (
    lambda: "abc"[:"x"],
    lambda: noisy("abc")[: noisy("x")],
    lambda: undefined[:2],
    lambda: {}[:2],
    lambda: [][0],
    lambda: "a".split("")[0],
    lambda: "a".split(",")[1],
    lambda: {}.get([]),
    lambda: (None
        .get("a")),
    lambda: "{:.2}".format(1),
    lambda: "%.2s %d" % ("abc", "x"),
    lambda: itertools.islice("abc", -1),
    lambda: collections.deque(maxlen=-1),
    lambda: textwrap.shorten("a b c", 1),
    lambda: budget(7),
):
    try:
        attempt()
    except Exception:
        traceback.print_exc()
lib.head(None)
'''
LIB = "def head(text, size=3):\n    return text[:size]\n"


def same_as_bare(project, *arguments, **options):
    """The bare run comes second, so that it would pick up any bytecode that the watched one left."""
    watched = project.tool("exec", "--", PYTHON, *arguments, **options)
    bare = project.run(PYTHON, *arguments, **options)
    assert (watched.returncode, watched.stdout) == (bare.returncode, bare.stdout)
    assert watched.stderr.partition("handoff-trace: ")[0] == bare.stderr
    return bare


@pytest.mark.parametrize(
    "start", [["app.py", "-x"], ["-c", re.sub(r"inspect.getsource.budget.|len.inspect.stack...", "0", ODD)]]
)
def test_output_tracebacks_order_and_lifetimes_are_as_bare(project, start):
    project.write(ODD, prelude=False).write(LIB, "lib.py", prelude=False)
    bare = same_as_bare(project, *start)
    assert "freed\nfreed\nreturned" in bare.stdout
    assert bare.stderr.count("Traceback") == 16


@pytest.mark.parametrize(
    "source",
    [
        "print('a'[:1]); raise SystemExit(3)",
        "print('a'[:1]); raise KeyboardInterrupt",
        "x = 'a'[:1] +",
        "print('a'[:1] is 'a', '\\d')",
        "import atexit, sys; atexit.register(lambda: print('bye'[:2], sys.modules['__main__'].__name__))",
    ],
)
def test_a_script_ends_as_it_does_bare(project, source):
    same_as_bare(project.write(source, prelude=False), "app.py")


def test_every_spelling_gives_what_it_gives_bare(project):
    every = spellings.LOSSY + spellings.HEALTHY
    text = spellings.notes(random.Random(1))
    source = spellings.PRELUDE.replace("import handoff_trace as ht", "") + f"text = {text!r}\n"
    for spelling in every:
        # Often enough for its site to be busy.
        source += spellings.function("cut", spelling)[0]
        source += "print({cut(text, text.splitlines(), 150) for _ in range(520)})\n"
    assert len(same_as_bare(project.write(source, prelude=False), "app.py").stdout.splitlines()) == len(every)


def test_the_cached_bytecode_is_pythons_own(project):
    project.write("import lib", prelude=False).write(LIB, "lib.py", prelude=False).exec()
    [cached] = project.folder.glob("__pycache__/lib.*.pyc")
    watched = cached.read_bytes()
    cached.unlink()
    project.run(PYTHON, "app.py")
    assert cached.read_bytes() == watched


def test_pytest_explains_a_failed_assertion_as_it_does_bare(project):
    tests = """
        import itertools
        def test_slice():
            text = "abcdef"
            assert text[:2] == "ac"
        def test_calls():
            assert {"a": 1}.get("b") or sorted([2, 1])[0] == len("a b".split()[:1]) + 1
        def test_interpolation():
            assert "%.2s" % "abc" == list(itertools.islice("abc", 2))
    """
    project.write(tests, "test_app.py", prelude=False)
    arguments = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
    watched, bare = project.exec(*arguments, status=1), project.run(PYTHON, *arguments)
    timeless = [re.sub(r"0x\w+|in \d[\d.:() s]+", "", done.stdout) for done in (watched, bare)]
    assert timeless[0] == timeless[1]
    assert "+  where None = " in bare.stdout


def test_coverage_measures_the_same_lines_and_branches(project):
    project.needs("coverage")
    project.write(ODD, prelude=False).write(LIB, "lib.py", prelude=False)
    run, report = ("-m", "coverage", "run", "--branch", "--source=.", "app.py"), ("-m", "coverage", "report", "-m")
    project.exec(*run, status=1)
    watched = project.run(PYTHON, *report).stdout
    project.run(PYTHON, *run)
    assert watched == project.run(PYTHON, *report).stdout
    assert "app.py" in watched


def test_a_debugger_steps_through_the_same_lines(project):
    source = """
        import lib
        def work(fields):
            breakpoint()
            first = lib.head(fields.get("text", "a b c").split()[0])
            def inner(): ...
            return first[:1]
        print(work({}))
    """
    project.write(source, prelude=False).write(LIB, "lib.py", prelude=False)
    assert "lib.py(2)head()" in same_as_bare(project, "app.py", input="step\n" * 7 + "where\ncontinue\n").stdout


def test_a_function_that_is_pickled_by_value_runs_where_nothing_is_watched(project):
    project.needs("cloudpickle")
    source = """
        import cloudpickle
        def head(text, fields={}):
            return [text[:2], text.split("c")[0][: len(text) - 5], fields.get("a"), f"{text!r:.3}", "%.1s" % text]
        with open("head.pickle", "wb") as out:
            cloudpickle.dump(head, out)
    """
    project.write(source, prelude=False).exec()
    done = project.run(PYTHON, "-c", "import pickle; print(pickle.load(open('head.pickle', 'rb'))('abcdef'))")
    assert done.stdout == "['ab', 'a', None, \"'ab\", 'a']\n", done.stderr
