"""What the privately loaded OpenTelemetry gets for its `_importlib_metadata`.

Some releases find their own parts through entry points, which in the program's environment are missing or another's.
"""

import importlib
import importlib.metadata
import sys
from dataclasses import dataclass
from typing import Any

_PRIVATE = __name__.partition(".")[0]


@dataclass(frozen=True)
class _EntryPoint:
    module: str
    attribute: str

    def load(self) -> Any:
        return getattr(importlib.import_module(f"{_PRIVATE}.{self.module}"), self.attribute)


def _distributions(name: str | None = None) -> list[importlib.metadata.Distribution]:
    return list(importlib.metadata.distributions(name=name, path=list(sys.modules[_PRIVATE].__path__)))


def entry_points(**wanted: Any) -> list[_EntryPoint]:
    return [_EntryPoint(e.module, e.attr) for each in _distributions() for e in each.entry_points.select(**wanted)]


def version(name: str) -> str:
    return _distributions(name)[0].version
