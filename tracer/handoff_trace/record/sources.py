"""Naming and parsing the program's source from inside the program. It is loaded at start-up, so its imports wait."""

import sys
from typing import TYPE_CHECKING

from handoff_trace.record.guard import suppressed

if TYPE_CHECKING:
    import ast

_TRIES = 4
# By a cell's file and the number that IPython gave it, its name.
_cells: dict[tuple[str, str], str] = {}


class NoWarnings:
    """Python has warned of this file already. `catch_warnings` would make it repeat the program's other warnings."""

    def __init__(self) -> None:
        import warnings

        self._filters = warnings.filters
        self._ignored = [("ignore", None, kind, None, 0) for kind in (SyntaxWarning, DeprecationWarning)]

    def __enter__(self) -> None:
        self._filters[:0] = self._ignored  # type: ignore[index]

    def __exit__(self, *_: object) -> None:
        kept = [each for each in self._filters if not any(each is ours for ours in self._ignored)]
        self._filters[:] = kept  # type: ignore[index]


def shown_name(file: str) -> str:
    """A notebook's cell runs as a file that is nowhere, so it gets the name that it has on the page: `In[7]`."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    label = shell and getattr(shell.compile, "format_code_name", lambda _: None)(file)
    if type(label) is not tuple:
        return file
    if (cell := (file, label[1])) not in _cells:
        # `ipython FILE.ipynb` gives every cell the number 1.
        _cells[cell] = f"In[{len(_cells) + 1}]" if label[1] in _cells.values() else label[1]
    return _cells[cell]


def parse(source: str | bytes, file: str) -> "ast.Module":
    """Python 3.11 raises SystemError where another thread parsed at the same moment, so that is tried again."""
    import ast

    for _ in range(_TRIES - 1):
        with suppressed(SystemError):
            return ast.parse(source, file)
    return ast.parse(source, file)


def parse_file(file: str) -> "ast.Module":
    """An empty module where the file cannot be read or parsed."""
    import linecache

    with suppressed((SyntaxError, ValueError, RecursionError)), NoWarnings():
        return parse("".join(linecache.getlines(file)), file)
    return parse("", file)
