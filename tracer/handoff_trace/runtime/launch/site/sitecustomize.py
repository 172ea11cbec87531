"""Run by every Python that starts under `handoff-trace exec`. It must parse on any Python 3, if only to say no."""

import builtins
import importlib
import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PRIVATE = "_handoff_trace_lent"


class _Lender:
    """Finds the tool's handoff_trace, and under a private name the packages that it needs.

    It is last among the finders, and adds nothing to sys.path, so the program sees the packages that it always saw.
    """

    def __init__(self, homes: "list[str]") -> None:
        """The first home is the folder that holds handoff_trace, and the others hold what it needs."""
        self._homes = homes
        self._builtins = dict(vars(builtins), __import__=self._import)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name == "handoff_trace":
            # In front of the usual finders, for the few modules whose imports must be redirected.
            sys.meta_path.insert(0, _Redirector(self._builtins))
            return importlib.machinery.PathFinder.find_spec(name, self._homes[:1])
        if name == _PRIVATE:
            spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = self._homes[1:]
            return spec
        return None

    def _import(self, name: str, scope: "Any" = None, local: "Any" = None, names: "Any" = (), level: int = 0) -> "Any":
        top = name.partition(".")[0]
        if name == "typing" and scope and scope.get("__name__") == _PRIVATE + ".typing_extensions":
            # It patches `typing`. Our copy's patches would reject the classes that the program's own copy makes.
            copy = type(sys)(name)
            vars(copy).update(vars(importlib.import_module(name)))
            return copy
        if level or top not in ("opentelemetry", "typing_extensions"):
            return builtins.__import__(name, scope, local, names, level)
        module = builtins.__import__(_PRIVATE + "." + name, scope, local, names, 0)
        return module if names else sys.modules[_PRIVATE + "." + top]


class _Redirector:
    def __init__(self, redirecting: "dict[str, Any]") -> None:
        self._builtins = redirecting

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "handoff_trace.record.sdk" and not name.startswith(_PRIVATE + "."):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and name.endswith(".util._importlib_metadata"):
            spec.origin = os.path.join(_here, os.pardir, "lent_metadata.py")  # noqa: PTH118
        if spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            redirecting = self._builtins

            class Loader(importlib.machinery.SourceFileLoader):
                def exec_module(self, module: "Any") -> None:
                    module.__builtins__ = redirecting
                    super().exec_module(module)

            spec.loader = Loader(name, spec.origin)
        return spec


def _not_traced(reason: str) -> None:
    """For `exec` to say at its end. This process's output may be a tool's result, so nothing is printed here."""
    try:
        with open(os.environ["HANDOFF_TRACE_UNTRACED"], "ab") as notes:  # noqa: PTH123
            notes.write(("what " + sys.executable + " did: " + reason + "\n").encode("utf-8", "replace"))
    except (KeyError, OSError):
        pass


def _start() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        version = ".".join(map(str, sys.version_info[:2]))
        _not_traced("it is Python " + version + ", and 3.11 or newer is needed")
        return
    sys.meta_path.append(_Lender(os.environ["HANDOFF_TRACE_LEND"].split(os.pathsep)))
    if "HANDOFF_TRACE_TICKET" in os.environ:
        from handoff_trace import integrations
        from handoff_trace.record import watch
        from handoff_trace.runtime import interventions, joining

        joining.join_when_needed()
        integrations.install(opentelemetry=True)
        interventions.install()
        watch.install(starting=True)


def _run_the_programs_own() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_here = os.path.normcase(os.path.dirname(__file__))  # noqa: PTH120
sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != _here]
try:
    if "HANDOFF_TRACE_LEND" in os.environ:
        _start()
except Exception as _error:
    _not_traced("tracing failed to load (" + repr(_error) + "). Install handoff-trace in that environment")
_run_the_programs_own()
