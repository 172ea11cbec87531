"""A pipeline is a function of a task's text. Its other parameters, by name, ask for more or are its options."""

import asyncio
import contextvars
import importlib
import importlib.util
import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from handoff_tasks import load_object
from handoff_trace.errors import InputError
from handoff_trace.record import watch

# What the harness passes to a pipeline that has a parameter of the name.
PROVIDED = ("fields", "extra", "model", "seed", "approve")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Pipeline:
    name: str
    # "module:function", imported on first use.
    target: str
    description: str = ""
    tasks: str = "incidents"
    # The optional package that it needs.
    extra: str | None = None
    built_in: bool = True

    @property
    def installed(self) -> bool:
        return self.extra is None or importlib.util.find_spec(self.extra) is not None

    @property
    def install_hint(self) -> str:
        return f"`pip install {self.extra}`, or with pipx `pipx inject handoff-trace {self.extra}`"

    @cached_property
    def function(self) -> Callable[..., Any]:
        if not self.installed:
            raise InputError(f"The {self.name} pipeline needs {self.extra}. Install it with: {self.install_hint}")
        if not self.built_in:
            watch.install()
        module, _, attribute = self.target.rpartition(":")
        found = getattr(importlib.import_module(module), attribute) if self.built_in else load_object(self.target)
        if not callable(found):
            raise InputError(
                f"{self.target} is a {type(found).__name__}, not a function. "
                "Name a function that takes a task's text and returns the answer."
            )
        function: Callable[..., Any] = found
        return function

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The named parameters after the first."""
        try:
            first, *rest = inspect.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            first, rest = None, []
        if first is None or first.kind in (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD):
            raise InputError(f"{self.target} must take a task's text as its first argument.")
        return {parameter.name: parameter for parameter in rest if parameter.kind in _NAMED}

    @property
    def options(self) -> dict[str, Any]:
        """What `--set` can change, with each default."""
        return {name: parameter.default for name, parameter in self.parameters.items() if name not in PROVIDED}

    def read_options(self, given: Mapping[str, str]) -> dict[str, Any]:
        """Those of the given options that are this pipeline's, each in the type of its default."""
        for name, default in self.options.items():
            if default is inspect.Parameter.empty and name not in given:
                raise InputError(
                    f'{self.name} needs "{name}". Pass --set {name}=VALUE or give it a default. '
                    f"Only these are passed unasked: {', '.join(PROVIDED)}."
                )
        return {name: _typed(name, given[name], default) for name, default in self.options.items() if name in given}

    def call(self, text: str, provided: Mapping[str, Any], options: Mapping[str, Any], loop: asyncio.Runner) -> Any:
        wanted = {name: value for name, value in provided.items() if name in self.parameters}
        result = self.function(text, **wanted, **options)
        if inspect.isawaitable(result):
            return loop.run(_awaited(result), context=contextvars.copy_context())
        if inspect.isasyncgen(result):
            return _joined(loop.run(_drained(result), context=contextvars.copy_context()))
        return _joined(list(result)) if inspect.isgenerator(result) else result


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


async def _drained(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _joined(items: list[Any]) -> Any:
    """A streamed answer: its pieces of text together, or else its last item."""
    return "".join(items) if all(isinstance(item, str) for item in items) else items[-1]


def literal(text: str) -> Any:
    """A value typed on the command line: JSON if it is that, else text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _typed(name: str, text: str, default: object) -> Any:
    try:
        if isinstance(default, bool):
            return _BOOLEANS[text.lower()]
        kind: type = type(default)
        return kind(text) if kind in (int, float, str) else literal(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(type(default), "a number")
        raise InputError(f'--set {name} takes {wanted}, not "{text}".') from None
