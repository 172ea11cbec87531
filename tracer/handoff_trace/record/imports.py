"""Running a function once a module is imported, without importing it ourselves."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from handoff_trace.record.guard import guarded

Hook = Callable[[ModuleType], object]


def when_imported(name: str, hook: Hook) -> None:
    """Call the hook with the module: now if it is loaded, else as its import ends."""
    if module := sys.modules.get(name):
        _run(hook, module)
        return
    _watcher.hooks.setdefault(name, []).append(hook)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


@guarded
def _run(hook: Hook, module: ModuleType) -> None:
    hook(module)


class _Watcher:
    def __init__(self) -> None:
        self.hooks: dict[str, list[Hook]] = {}
        self._searching: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Other instrumentation does the same trick, and asks us again from inside our search.
        if name not in self.hooks or (search := (threading.get_ident(), name)) in self._searching:
            return None
        self._searching.add(search)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(search)
        if spec:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        outermost, spec.loader = spec.loader, self._loader
        module = importlib.util.module_from_spec(spec)
        # A namespace package gets its loader only now.
        self._loader, spec.loader = spec.loader, outermost
        return module

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = self._loader
        self._loader.exec_module(module)
        for hook in _watcher.hooks.pop(self._spec.name, ()):
            _run(hook, module)


_watcher = _Watcher()
