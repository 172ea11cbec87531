"""Settings from `[tool.handoff-trace]` in the nearest pyproject.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handoff_trace.errors import InputError
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.usage import Price


@dataclass(frozen=True, slots=True)
class Tolerances:
    """How far a run may fall behind a baseline."""

    # A known loss is worse when it keeps this many per cent less, or strikes this many points more of the traces.
    keeps_less: float = 20
    strikes_more: float = 20
    # The flow is worse when a consumer gets this many per cent less of a producer's values.
    flow_falls: float = 20
    # Accuracy may fall by up to this many points.
    accuracy_falls: float = 5


@dataclass(frozen=True, slots=True)
class Settings:
    accepted: tuple[Acceptance, ...] = ()
    prices: Mapping[str, Price] = field(default_factory=dict)
    currency: str = "$"
    # Regular expressions for the facts that no rewording may leave out.
    keep: tuple[str, ...] = ()
    tolerances: Tolerances = Tolerances()


def load_settings(start: Path | None = None) -> Settings:
    """Read the first pyproject.toml with our table in `start` or a folder above it."""
    folder = (start or Path.cwd()).absolute()
    for path in (place / "pyproject.toml" for place in (folder, *folder.parents)):
        if (table := _our_table(path)) is not None:
            # Pydantic is slow to load, and many projects have no table.
            from handoff_trace.results.settings_table import read_table

            read = read_table(table, f"{path}, [tool.handoff-trace]")
            return Settings(
                tuple(Acceptance(**dict(rule)) for rule in read.accept),
                {model: Price(**dict(price)) for model, price in read.prices.items()},
                read.currency,
                tuple(read.keep),
                Tolerances(**read.baseline),
            )
    return Settings()


def _our_table(path: Path) -> Any:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
    # A broken file that does not concern us must not stop a command.
    if "handoff-trace" not in text:
        return None
    try:
        tools = tomllib.loads(text).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it and try again.") from None
    return tools.get("handoff-trace") if isinstance(tools, dict) else None
