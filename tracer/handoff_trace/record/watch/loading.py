"""Finding the program's own code as Python loads it: imports, the script, `-c`, pytest's modules and notebook cells.

Python compiles and caches each file as it always does. The watched code is made beside that, and is never written.
"""

import functools
import importlib.util
import os
import re
import sys
from _thread import _local
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, ModuleType
from typing import Any

from handoff_trace.phrases import some_of
from handoff_trace.record.callers.stack import is_users
from handoff_trace.record.guard import is_interruption, suppressed
from handoff_trace.record.imports import when_imported
from handoff_trace.record.sources import NoWarnings, parse, shown_name
from handoff_trace.record.watch import buffer, operations  # noqa: F401

# These run a script by compiling it themselves. A spawned worker's main module comes through runpy.
_RUNNERS = (
    "runpy",
    "coverage.execfile",
    "_pydevd_bundle.pydevd_runpy",
    "streamlit.runtime.scriptrunner.script_cache",
)
_SLICE = re.compile(rb"[\w)\]]\[[^][:\n]*:[^][\n]*\]|islice|maxlen|shorten")
# A command that imports nothing calls no model, and one without any of the rest has nothing to watch.
_MAY_LOSE = re.compile(r"import.*([\[{%]|def |\.get\(|split|partition|islice|deque|textwrap|format)", re.DOTALL)
_packages: list[str] = []
_here = _local()
# The files that have been given hooks, or have been named under "Not seen".
handled: set[str] = set()
is_installed = _is_from_start = False
_modules_checked: set[str] = set()


def install(packages: list[str], *, starting: bool) -> None:
    global is_installed, _is_from_start
    is_installed, _is_from_start = True, starting
    _packages.extend(name.replace("-", "_") for name in packages)
    # Its first call imports a module, which must not happen inside another import's hook.
    is_users(os.__file__)
    _watch_imports()
    for runner in _RUNNERS:
        when_imported(runner, lambda module: setattr(module, "compile", _compile_script))
    when_imported("_pytest.assertion.rewrite", _watch_tests)
    when_imported("IPython.core.compilerop", _watch_cells)
    when_imported("bdb", _step_over_hooks)
    if starting and sys.argv[0] == "-c":
        _watch_command(sys.orig_argv[-len(sys.argv)])
    elif starting and sys.argv[0] not in ("", "-", "-m"):
        sys.path_hooks.insert(0, _claim_script)
    elif starting and sys.argv[0] != "-m":
        _unwatched("<stdin>", "Python read it from standard input")


def is_watched(file: str, module: str) -> bool:
    return is_users(file, module) or any(f"{module}.".startswith(f"{package}.") for package in _packages)


def watched_code(
    source: Any, file: str, tree: Any = None, compile_tree: Callable[[Any], CodeType] | None = None
) -> CodeType | None:
    """The source's code with hooks. None if it must run as it is; a syntax error is left for Python to report."""
    if getattr(_here, "is_busy", False):
        return None
    _here.is_busy = True
    try:
        with NoWarnings():
            return _rewritten(source, file, tree, compile_tree)
    except Exception as error:
        if is_interruption(error):
            raise
        reason = error if type(error).__name__ == "Unwatchable" else f"rewriting it failed with {type(error).__name__}"
        _unwatched(file, str(reason))
        return None
    finally:
        _here.is_busy = False


def _rewritten(source: Any, file: str, tree: Any, compile_tree: Callable[[Any], CodeType] | None) -> CodeType | None:
    from handoff_trace.record.watch.rewriting import Rewriter

    try:
        tree = tree or parse(source, file)
    except (SyntaxError, ValueError):
        return None
    text = source if isinstance(source, str) else importlib.util.decode_source(source)
    # A cell's statement is compiled just before it runs, when the variables of those before it are set.
    is_cell = (name := shown_name(file)) != file
    rewriter = Rewriter(tree, name, text, vars(sys.modules["__main__"]) if is_cell else ())
    code = compile_tree(tree) if compile_tree else compile(tree, file, "exec", dont_inherit=True)
    handled.add(file)
    return rewriter.finish(code)


def _unwatched(file: str, reason: str) -> None:
    handled.add(file)
    if (phrase := f"cuts in {file}, which ran unwatched: {reason}") not in buffer.unseen:
        buffer.unseen.append(phrase)


def note_unwatched_modules() -> None:
    """Name the program's modules that have a slice and no hooks: those from before `init()`, or from another loader."""
    if not is_installed or len(_modules_checked) == len(sys.modules):
        return
    files = []
    if not _modules_checked:
        _note_missing_packages()
    # Another thread may be importing. `copy` is one step, and `list(items())` is not: it may start a collection.
    present = sys.modules.copy()
    modules = [(name, module) for name, module in present.items() if name not in _modules_checked]
    loaded = [(name, vars(module).get("__file__")) for name, module in modules if type(module) is ModuleType]
    # A profiler or a debugger runs the script, and makes no module of it.
    running = [(str(frame.f_globals.get("__name__")), frame.f_code.co_filename) for frame in _frames()]
    for name, file in loaded + running:
        if type(file) is str and file.endswith(".py") and file not in handled and is_watched(file, name):
            handled.add(file)
            with suppressed(OSError), open(file, "rb") as stream:  # noqa: PTH123
                files += [file] if _SLICE.search(stream.read()) else []
    _modules_checked.clear()
    _modules_checked.update(present)
    if files:
        named = some_of(files, 3)
        how = "by a loader or debugger of its own" if _is_from_start else "before init() (use `handoff-trace exec`)"
        buffer.unseen.append(f"cuts in {named}, loaded {how}")


def _note_missing_packages() -> None:
    for package in _packages:
        if (top := package.partition(".")[0]) not in sys.modules and importlib.util.find_spec(top) is None:
            buffer.unseen.append(f"cuts in {package}, which --watch names and {sys.executable} cannot import")


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame := frame and frame.f_back:
        yield frame


def _hide_frame(error: BaseException) -> None:
    """Take the frame that caught it out of its traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _watch_imports() -> None:
    plain = SourceFileLoader.get_code

    @functools.wraps(plain)
    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        try:
            code = plain(loader, name)
        except BaseException as error:
            _hide_frame(error)
            raise
        if not is_watched(file := os.fspath(loader.path), loader.name):
            return code
        if type(loader).source_to_code is not SourceFileLoader.source_to_code:
            _unwatched(file, f"{type(loader).__name__} compiles it")
            return code
        with suppressed(OSError):
            return watched_code(loader.get_data(file), file) or code
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _compile_script(source: Any, file: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
    try:
        code = compile(source, file, mode, *args, **kwargs)
    except BaseException as error:
        _hide_frame(error)
        raise
    if mode != "exec" or not is_users(file := os.fsdecode(file)):
        return code
    if isinstance(source, str | bytes):
        return watched_code(source, file) or code
    with suppressed(OSError), open(file, "rb") as stream:  # noqa: PTH123
        return watched_code(stream.read(), file, source) or code
    return code


def _watch_tests(rewrite: Any) -> None:
    """pytest rewrites a test module's assertions unless it finds the result in its cache. It finds ours."""
    cached = rewrite._read_pyc

    def read_pyc(path: Any, *args: Any, **kwargs: Any) -> Any:
        caller, file = sys._getframe(1).f_locals, str(path)
        if "module" not in caller or not is_watched(file, caller["module"].__name__):
            return cached(path, *args, **kwargs)
        source = path.read_bytes()

        def compile_tree(tree: Any) -> CodeType:
            rewrite.rewrite_asserts(tree, source, file, caller["self"].config)
            return compile(tree, file, "exec", dont_inherit=True)

        return watched_code(source, file, None, compile_tree) or cached(path, *args, **kwargs)

    rewrite._read_pyc = read_pyc


def _watch_cells(module: Any) -> None:
    """IPython compiles a cell one statement at a time, from its tree."""
    import copy
    import linecache

    plain = module.CachingCompiler.__call__

    def call(compiler: Any, tree: Any, file: str, *args: Any, **kwargs: Any) -> Any:
        try:
            code = plain(compiler, tree, file, *args, **kwargs)
        except BaseException as error:
            _hide_frame(error)
            raise
        if isinstance(tree, str) or not (source := "".join(linecache.getlines(file))):
            return code
        return (
            watched_code(source, file, copy.deepcopy(tree), lambda t: plain(compiler, t, file, *args, **kwargs)) or code
        )

    module.CachingCompiler.__call__ = call


def _step_over_hooks(bdb: Any) -> None:
    """pdb's `step` must not stop in a hook, or in what a hook calls for itself."""
    stop_here = bdb.Bdb.stop_here

    @functools.wraps(stop_here)
    def stops(debugger: Any, frame: FrameType) -> Any:
        caller: FrameType | None = frame
        while caller and caller.f_code.co_filename not in handled:
            if caller.f_globals.get("__package__") == __package__:
                return False
            caller = caller.f_back
        return stop_here(debugger, frame)

    bdb.Bdb.stop_here = stops


def _claim_script(path: str) -> Any:
    """Python asks the path hooks whether its script is an archive. If one says so, it has runpy run the script."""
    if sys._getframe().f_back is not None:
        raise ImportError
    # Python is reading the present list.
    sys.path_hooks = [hook for hook in sys.path_hooks if hook is not _claim_script]
    code = None
    if os.path.isfile(path) and is_users(os.path.realpath(path)):  # noqa: PTH113
        with suppressed(OSError), open(path, "rb") as stream:  # noqa: PTH123
            code = watched_code(source := stream.read(), path)
    if code is None:
        raise ImportError
    try:
        # For its warnings, which the command line may have made errors.
        compile(source, path, "exec", dont_inherit=True)
    except SyntaxError:
        raise ImportError from None
    sys.modules["runpy"] = _ScriptRunner(path, code, sys.modules.get("runpy"))
    return _claim_script


class _ScriptRunner(ModuleType):
    """Stands in for runpy for one look-up, and runs the script as Python would: with no frame below the script's."""

    def __init__(self, path: str, code: CodeType, runpy: ModuleType | None) -> None:
        super().__init__("runpy")
        self._path, self._code, self._runpy = path, code, runpy

    @property
    def _run_module_as_main(self) -> Callable[..., object]:
        path, names = self._path, vars(sys.modules["__main__"])
        del sys.modules["runpy"]
        sys.modules.update({"runpy": self._runpy} if self._runpy else {})
        sys.path_importer_cache[path] = None
        sys.path[:1] = [] if sys.flags.safe_path else [os.path.dirname(os.path.realpath(path))]  # noqa: PTH120
        names.update(__file__=path, __loader__=SourceFileLoader("__main__", path))
        names.update({"__cached__": None} if sys.version_info < (3, 15) else {})
        # All of this is built in. `format` ignores runpy's arguments, and its look-up runs the code.
        return functools.partial("{0[script]}".format, defaultdict(functools.partial(exec, self._code, names)))

    def __del__(self) -> None:
        """Python drops it as the script ends. That is when it flushes a script's output, before any traceback."""
        for stream in (sys.stderr, sys.stdout):
            with suppressed():
                stream.flush()


def _watch_command(command: str) -> None:
    """`python -c`. As its code is about to start, the watched code runs in its place."""
    if sys.version_info >= (3, 14) and command.lstrip("\n")[:1].isspace():
        import textwrap

        command = textwrap.dedent(command)
    if sys.flags.inspect or not _MAY_LOSE.search(command) or not (code := watched_code(command, "<string>")):
        return
    names = vars(sys.modules["__main__"])

    def take_over(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_globals is not names:
            return
        sys.setprofile(None)
        # From Python 3.13, a traceback shows the command's lines.
        if register := getattr(sys.modules.get("linecache"), "_register_code", None):
            register(code, command, "<string>")
        try:
            sys.call_tracing(exec, (code, names))
        except Exception as error:
            _hide_frame(error)
            sys.last_value = error
            sys.excepthook(type(error), error, error.__traceback__)
            raise SystemExit(1) from None
        raise SystemExit

    sys.setprofile(take_over)
