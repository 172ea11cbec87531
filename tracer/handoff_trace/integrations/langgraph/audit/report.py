"""What an audit says. The tool reads these back from the program's Python as JSON."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Hazard:
    hazard: str
    # The finding that a run would show, if any.
    kind: str | None = None
    severity: Literal["loss", "note"]
    # The subgraph nodes that lead to it, joined by "/"; empty for the graph itself.
    subgraph: str = ""
    key: str | None = None
    nodes: tuple[str, ...] = ()
    message: str
    fix: str
    source: str | None = None
