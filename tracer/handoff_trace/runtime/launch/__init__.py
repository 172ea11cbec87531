"""Starting another Python, in any environment, with handoff_trace importable and nothing else added to it."""

import importlib.util
import os
from pathlib import Path

_HERE = Path(__file__).parent
# Read by site/sitecustomize.py.
LEND_VARIABLE = "HANDOFF_TRACE_LEND"
# What goes first in PYTHONPATH.
SITE = str(_HERE / "site")
_PRIVATE = ("opentelemetry", "typing_extensions")


def lending_environment() -> dict[str, str]:
    """This process's environment, changed so that each Python started in it can `import handoff_trace` and record.

    Only recording is lent: it needs the standard library and the OpenTelemetry SDK, which is pure Python and is loaded
    under a private name. A program that has handoff-trace installed uses its own.
    """
    homes = [str(_HERE.parents[2]), *dict.fromkeys(home for name in _PRIVATE for home in _homes(name))]
    # An empty entry means the working folder, so the program's own value is kept as it is.
    own = os.environ.get("PYTHONPATH")
    path = own if own and SITE in own.split(os.pathsep) else os.pathsep.join(filter(None, (SITE, own)))
    return {**os.environ, "PYTHONPATH": path, LEND_VARIABLE: os.pathsep.join(homes)}


def _homes(name: str) -> list[str]:
    """The folders from which this top-level module is imported."""
    spec = importlib.util.find_spec(name)
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    return [str(Path(place).parent) for place in places]
