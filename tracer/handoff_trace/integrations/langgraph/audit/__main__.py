"""`python -m THIS MODULE:GRAPH ANSWER`: load the graph, and write its audit or the reason why not as JSON."""

import dataclasses
import functools
import importlib
import importlib.util
import inspect
import json
import sys
import traceback
from pathlib import Path
from typing import Any

from handoff_trace.errors import InputError


def answer(target: str) -> dict[str, Any]:
    try:
        if importlib.util.find_spec("langgraph") is None:
            raise InputError(f"{sys.executable} has no LangGraph. Name the program's own Python with --python PATH.")
        from handoff_trace.integrations.langgraph.audit.hazards import audit

        hazards, unknown = audit(*_load(target))
    except InputError as error:
        return {"error": str(error)}
    return {"hazards": [dataclasses.asdict(hazard) for hazard in hazards], "unknown": unknown}


def _load(target: str) -> tuple[Any, bool | None]:
    """The compiled graph, and whether it has a checkpointer; None if it was given as a builder."""
    from langgraph.graph.state import CompiledStateGraph, StateGraph

    place, _, name = target.rpartition(":")
    module = _import(place)
    try:
        found: Any = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        graphs = [key for key, value in vars(module).items() if isinstance(value, CompiledStateGraph | StateGraph)]
        hint = f"Its graphs are: {', '.join(graphs)}." if graphs else "Name a graph, or a function that returns one."
        raise InputError(f'{place} has no "{name}". {hint}') from None
    try:
        if inspect.isfunction(found) or inspect.ismethod(found):
            found = found()
        if inspect.iscoroutine(found):
            found = importlib.import_module("asyncio").run(found)
        if isinstance(found, StateGraph):
            return found.compile(), None
    except Exception as error:
        raise InputError(
            f"Building {target} failed: {_told(error)} Name a graph, or a function without arguments."
        ) from None
    if not isinstance(found, CompiledStateGraph):
        raise InputError(f"{target} is a {type(found).__name__}. Name a StateGraph, or a function that returns one.")
    return found, bool(found.checkpointer)


def _import(place: str) -> Any:
    name = place
    if place.endswith(".py"):
        file = Path(place).absolute()
        if not file.is_file():
            raise InputError(f"There is no file {place}. Give the path from the current folder.")
        name, folder = file.stem, file.parent
        while (folder / "__init__.py").is_file():
            name, folder = f"{folder.name}.{name}", folder.parent
        sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        own = f"{name}.".startswith(f"{error.name}.")
        step = (
            "Run from the folder that holds it, or give its file."
            if own
            else "Name the program's own Python with --python PATH."
        )
        raise InputError(f"{sys.executable} cannot import {error.name}. {step}") from None
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Importing {place} failed: {_told(error)} It must import as it does in the program."
        ) from None


def _told(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in frame.filename]
    where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{where}."


if __name__ == "__main__":
    wanted, answer_file = sys.argv[1:]
    # A module that reads its arguments on import must not find ours.
    del sys.argv[1:]
    Path(answer_file).write_text(json.dumps(answer(wanted)), encoding="utf-8")
