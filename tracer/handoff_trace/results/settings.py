"""Settings from `[tool.handoff-trace]` in the nearest pyproject.toml."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Kind
from handoff_trace.model.trace import Acceptance
from handoff_trace.results.prices import Price

_MATCHERS = ("kind", "key", "producer", "consumer")


@dataclass(frozen=True, slots=True)
class Config:
    accepted: tuple[Acceptance, ...] = ()
    prices: Mapping[str, Price] = field(default_factory=dict)


def load_config(start: Path | None = None) -> Config:
    """Read the first pyproject.toml with our table in `start` or a folder above it."""
    folder = (start or Path.cwd()).absolute()
    for path in (place / "pyproject.toml" for place in (folder, *folder.parents)):
        if (table := _our_table(path)) is not None:
            where = f"{path}, [tool.handoff-trace]"
            _check_table(table, ("accept", "prices"), where)
            return Config(_accepted(table.get("accept", []), where), _prices(table.get("prices", {}), where))
    return Config()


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


def _check_table(table: object, allowed: Collection[str], where: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where}: expected a table with the keys {', '.join(allowed)}.")
    for key in table.keys() - allowed:
        raise InputError(f'{where}: unknown key "{key}". Use {", ".join(allowed)}.')


def _accepted(rules: object, where: str) -> tuple[Acceptance, ...]:
    if not isinstance(rules, list):
        raise InputError(f"{where}: `accept` must be a list. Start each entry with [[tool.handoff-trace.accept]].")
    for number, rule in enumerate(rules, 1):
        place = f"{where}, accept entry {number}"
        _check_table(rule, (*_MATCHERS, "reason"), place)
        if not all(isinstance(value, str) for value in rule.values()):
            raise InputError(f"{place}: every value must be text in quotes.")
        if rule.keys().isdisjoint(_MATCHERS):
            raise InputError(f"{place} would accept every finding. Give at least one of {', '.join(_MATCHERS)}.")
        if "kind" in rule and rule["kind"] not in get_args(Kind):
            raise InputError(f'{place}: no finding has the kind "{rule["kind"]}". Use {", ".join(get_args(Kind))}.')
    return tuple(Acceptance(**rule) for rule in rules)


def _prices(models: object, where: str) -> dict[str, Price]:
    example = '"llama3.1:8b" = { input = 0.1, output = 0.4 }'
    if not isinstance(models, dict):
        raise InputError(f"{where}: `prices` must be a table with lines such as {example}.")
    for model, price in models.items():
        is_pair = isinstance(price, dict) and price.keys() == {"input", "output"}
        if not is_pair or not all(type(v) in (int, float) and 0 <= v < math.inf for v in price.values()):
            raise InputError(f'{where}: the price of "{model}" needs two numbers, per million tokens: {example}.')
    return {model: Price(**price) for model, price in models.items()}
