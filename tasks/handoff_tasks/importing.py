"""Loads a user's own function or object from `module:attribute` or `path/to/file.py:attribute`."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from handoff_trace.errors import InputError


def load_object(reference: str) -> Any:
    """Imports as `python -m` would, with the current folder first. The attribute may be dotted."""
    # The last colon, because a Windows path has one of its own.
    where, _, attribute = reference.strip().rpartition(":")
    if not where or not all(part.isidentifier() for part in attribute.split(".")):
        raise InputError(f'"{reference}" names no object: write module:attribute or path/to/file.py:attribute')
    is_file = where.endswith(".py") or "/" in where or "\\" in where
    if is_file and not Path(where).expanduser().is_file():
        raise InputError(f"{where}: no such file (looked from {Path.cwd()})")
    _make_importable(Path.cwd())
    try:
        found: Any = _import_file(Path(where).expanduser().resolve()) if is_file else importlib.import_module(where)
    except ModuleNotFoundError as error:
        if not is_file and f"{where}.".startswith(f"{error.name}."):
            raise InputError(
                f'no module "{where}" in {Path.cwd()} or among the installed packages: '
                f"run from its folder, or write path/to/file.py:{attribute}"
            ) from error
        raise InputError(f'{where} imports "{error.name}", which is not installed for {sys.executable}') from error
    except SystemExit as error:
        raise InputError(
            f'{where} exited while being imported: put its script part under `if __name__ == "__main__":`'
        ) from error
    except Exception as error:
        raise InputError(f"importing {where} raised {describe_failure(error)}") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            names = ", ".join([name for name in dir(found) if not name.startswith("_")][:20]) or "nothing public"
            raise InputError(f'{where} has no "{attribute}" (found: {names})')
        found = getattr(found, part)
    return found


def describe_failure(error: Exception) -> str:
    """An exception from a user's code on one line, with the place that raised it."""
    description = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)[1:]
    if isinstance(error, SyntaxError) or not frames or frames[-1].filename.startswith("<"):
        return description
    return f"{description} ({frames[-1].filename}, line {frames[-1].lineno})"


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _import_file(path: Path) -> ModuleType:
    # A file in a package is imported by its dotted name, so that its relative imports work.
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    _make_importable(root)
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if _resolves_to(name, path):
        return importlib.import_module(name)
    # Its own name belongs to another module, which must not be displaced.
    name = f"_handoff_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise ImportError("it is not a .py file")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _resolves_to(name: str, path: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None and Path(spec.origin).resolve() == path
