"""The user's function inside one of LangChain's or LangGraph's wrappers."""

import functools
import inspect
import sys
import types
from typing import Any

from handoff_trace.record.guard import suppressed
from handoff_trace.spans import keys

_DEFINITIONS = (type, types.FunctionType, types.BuiltinFunctionType)


def function_of(runnable: object) -> Any:
    return getattr(runnable, "func", None) or getattr(runnable, "afunc", None) or getattr(runnable, "coroutine", None)


def plain_function(target: Any) -> types.FunctionType | None:
    """The function that runs when a partial, a method or an object is called."""
    for _ in range(10):
        if isinstance(target, types.FunctionType):
            return target
        if isinstance(target, functools.partial):
            target = target.func
        elif isinstance(target, types.MethodType):
            target = target.__func__
        else:
            target = inspect.getattr_static(type(target), "__call__", None)
    return None


def closed_over(function: types.FunctionType) -> dict[str, Any]:
    """The variables of the functions around it that it uses, without those that are not set yet."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppressed(ValueError):
            found[name] = cell.cell_contents
    return found


def package_of(value: object) -> str:
    """The package that is or made a module, function, class or object. None of the value's own code runs."""
    kind = type(value)
    if kind is types.ModuleType:
        name = vars(value).get("__name__")
    else:
        name = value.__module__ if issubclass(kind, _DEFINITIONS) else kind.__module__
    return str(name).partition(".")[0]


def is_library(value: object) -> bool:
    package = package_of(value)
    return package in sys.stdlib_module_names or package.startswith(
        ("langgraph", "langchain", "deepagents", "handoff_trace")
    )


def user_code(target: Any) -> dict[str, Any]:
    """The attributes that say where a function is written; none for one of the frameworks' own."""
    function = plain_function(target)
    code = getattr(inspect.unwrap(function), "__code__", None) if function and not is_library(function) else None
    return {keys.FILE: code.co_filename, keys.LINE: code.co_firstlineno} if code else {}
