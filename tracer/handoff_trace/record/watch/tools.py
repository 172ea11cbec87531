"""Recording a function as a tool while a model is waiting for a tool of its name.

The program may hold the function anywhere: in a dispatch table, as a bound method, inside a decorator. So for that
time the function itself gets other code, which has the same signature and calls the real code as `@tool` would.
"""

import ast
import functools
import inspect
import json
import operator
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType, SimpleNamespace, TracebackType
from typing import Any

from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope, current, start
from handoff_trace.record.snapshot import Large
from handoff_trace.record.watch import loading, operations
from handoff_trace.record.watch.reach import letters
from handoff_trace.record.watch.rewriting import with_hooks
from handoff_trace.record.wrapping import source_of, wrap
from handoff_trace.spans import keys


@dataclass(slots=True)
class _Ask:
    id: object
    arguments: dict[str, Any]
    time_ns: int
    has_run: bool = False


_MOST_ASKS = 1000
# The tool calls that no prompt has answered yet, by name.
_asks: dict[str, list[_Ask]] = {}
# The functions that have other code now: each with the tool's name and its own code.
_taken: "weakref.WeakKeyDictionary[FunctionType, tuple[str, CodeType]]" = weakref.WeakKeyDictionary()
# The spans of tools that a framework or a mark records.
_recorded: "weakref.WeakKeyDictionary[Scope, None]" = weakref.WeakKeyDictionary()
# By name: the functions that were found among the modules' variables, and how many of those there were.
_found: dict[str, tuple[object, "weakref.WeakSet[FunctionType]"]] = {}
_OURS = "handoff_trace."
# Held while a span is observed or a function is taken. Python 3.11's `ast.parse` may fail on two threads at once.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(lock=threading.RLock()))


def asked(calls: list[dict[str, Any]]) -> None:
    for call in calls:
        if not isinstance(name := call.get("name"), str):
            continue
        arguments = call["arguments"] if isinstance(call.get("arguments"), dict) else {}
        _asks[name] = [*_asks.get(name, [])[-_MOST_ASKS:], _Ask(call.get("id"), arguments, time.time_ns())]
        operations.wanted[name] = _take_as_defined
        # Semantic Kernel puts the name of its plugin in front.
        functions = _functions_named(name) or _functions_named(name.rpartition("-")[2])
        # A tool named `run` or `search` may share its name with methods that have nothing to do with it.
        fitting = [each for each in functions if _takes(each.__code__, arguments)]
        for function in fitting or functions:
            _take(function, name)


def _functions_named(name: str) -> list[FunctionType]:
    return _keys_of(operations.functions.get(name)) or _among_variables(name)


def _keys_of(table: "weakref.WeakKeyDictionary[Any, Any] | None") -> list[Any]:
    """Those that it has now. To iterate over the table itself would raise if another thread added to it meanwhile."""
    return [key for reference in table.keyrefs() if (key := reference()) is not None] if table else []


def _takes(code: CodeType, arguments: dict[str, Any]) -> bool:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return bool(code.co_flags & inspect.CO_VARKEYWORDS) or arguments.keys() <= set(names)


def prompted(messages: list[Any]) -> None:
    """A tool is no longer waited for once a prompt holds its result."""
    if not _asks:
        return
    parts = [part for message in messages[-64:] for part in message["parts"]]
    answered = {str(part.get("id")) for part in parts if part.get("type") == "tool_call_response"}
    for name, asks in list(_asks.items()):
        # Without an id, an older result could pass for this one's.
        asks[:] = [ask for ask in asks if str(ask.id) not in answered or not (ask.id or ask.has_run)]
        if not asks:
            del _asks[name], operations.wanted[name]
    for function in _keys_of(_taken):
        if _taken[function][0] not in _asks:
            function.__code__ = _taken.pop(function)[1]


def started(scope: Scope) -> None:
    if not _is_called_from_here():
        _recorded[scope] = None


def _is_called_from_here() -> bool:
    frame: Any = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_OURS):
        frame = frame.f_back
    return frame is not None and any(getattr(each, "hooked", None) is _hide_frames for each in frame.f_code.co_consts)


def _among_variables(name: str) -> list[FunctionType]:
    """Functions from before `init()`, and those that a table lists under a name that is not their own."""
    state = len(sys.modules), len(vars(sys.modules["__main__"]))
    if name not in _found or _found[name][0] != state:
        functions = (each for each in _named(name) if type(each) is FunctionType and _is_own(each.__globals__))
        _found[name] = state, weakref.WeakSet(functions)
    return list(_found[name][1])


def _is_own(names: dict[str, Any]) -> bool:
    file, module = names.get("__file__"), names.get("__name__")
    return module == "__main__" if type(file) is not str else type(module) is str and loading.is_watched(file, module)


def _named(name: str) -> Iterator[object]:
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    for names in filter(_is_own, map(vars, modules)):
        yield names.get(name)
        for value in list(names.values()):
            if type(value) is dict or issubclass(type(value), type):
                yield (value if type(value) is dict else vars(value)).get(name)


def _take_as_defined(function: FunctionType) -> None:
    with lock:
        _take(function, function.__name__)


@guarded
def _take(function: FunctionType, name: str) -> None:
    code = function.__code__
    if function in _taken or code.co_flags & inspect.CO_ASYNC_GENERATOR:
        return
    twin = FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)

    def route() -> Callable[..., Any]:
        return twin if _is_recorded(name) else _marked(twin, name) or twin

    # Where the function is sent to another process by value, its relay only calls the real code.
    vars(route)["pickled_as"] = SimpleNamespace, (), {"hooked": functools.partial(operator.getitem, [twin], 0)}
    function.__code__ = with_hooks(_relay_for(code), {b"route": route, b"hide": _hide_frames})
    _taken[function] = name, code


@guarded
def _marked(function: FunctionType, name: str) -> Callable[..., Any]:
    known = {keys.OPERATION: "execute_tool", keys.TOOL_NAME: name, **source_of(function)}

    def open_span(given: Mapping[str, Any]) -> Scope | None:
        """On a thread of its own, the call's id is all that leads it to its trace."""
        return start("tool", name, {**known, **given, keys.TOOL_CALL_ID: _call_id(name, given.get(keys.INPUT))})

    return wrap(function, name, open_span, skippable=False)


def _call_id(name: str, given: Any) -> object:
    """That of the waiting call with the most of these arguments, since calls of one tool may run in any order."""
    values = list((given.copy if type(given) is Large else json.loads(given or "{}")).values())
    with lock:
        waiting = (ask for ask in _asks.get(name, ()) if not ask.has_run)
        if ask := max(waiting, key=lambda ask: sum(value in values for value in ask.arguments.values()), default=None):
            ask.has_run = True
    return ask and ask.id


def _is_recorded(name: str) -> bool:
    """Whether this call has a span already: a framework's, a mark's, or that of a tool which it only serves."""
    scope = current()
    if isinstance(scope, Scope) and (scope.name == name or (scope.kind == "tool" and _serves(scope, name))):
        return True
    # A framework may run the function on a thread that does not know its span.
    return any(letters(each.name) == letters(name) and not each.ended for each in _keys_of(_recorded))


def _serves(scope: Scope, name: str) -> bool:
    """A tool may hold an agent with tools of its own, which that agent's model asks for later."""
    return all(ask.time_ns <= getattr(scope, "start_ns", 0) for ask in _asks.get(name, ()))


@functools.lru_cache(maxsize=256)
def _relay_for(code: CodeType) -> CodeType:
    """Code with the same name, place, parameters and free variables, which passes its arguments on."""
    names = list(code.co_varnames)
    positional = [names.pop(0) for _ in range(code.co_argcount)]
    by_name = [names.pop(0) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{names.pop(0)}"] if code.co_flags & inspect.CO_VARARGS else []
    options = [f"**{names.pop(0)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    only = code.co_posonlyargcount
    parameters = [*positional[:only], *["/"][:only], *positional[only:], *(rest or ["*"][: len(by_name)]), *by_name]
    call = f"b'route'.hooked()({', '.join([*positional, *rest, *(f'{each}={each}' for each in by_name), *options])})"
    is_async = code.co_flags & inspect.CO_COROUTINE
    result = f"await {call}" if is_async else f"(yield from {call})" if code.co_flags & inspect.CO_GENERATOR else call
    tree = ast.parse(
        f"def outer({', '.join(code.co_freevars)}):\n"
        f" {'async ' if is_async else ''}def relay({', '.join(parameters + options)}):\n"
        f"  {'nonlocal ' + ', '.join(code.co_freevars) if code.co_freevars else 'pass'}\n"
        f"  try: return {result}\n"
        f"  except: b'hide'.hooked(); raise\n"
    )
    for node in ast.walk(tree):
        vars(node).update(lineno=code.co_firstlineno, end_lineno=code.co_firstlineno, col_offset=0, end_col_offset=0)
    relay = compile(tree, code.co_filename, "exec", dont_inherit=True)
    for _ in ("outer", "relay"):
        relay = next(each for each in relay.co_consts if type(each) is CodeType)
    return relay.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _hide_frames() -> None:
    """A tool's traceback often goes to the model, so it must not show the relay or the tracer."""
    error = sys.exception()
    if error and error.__traceback__:
        entry: TracebackType | None = error.__traceback__.tb_next
        while entry and str(entry.tb_frame.f_globals.get("__name__")).startswith(_OURS):
            entry = entry.tb_next
        error.__traceback__ = entry


vars(_hide_frames)["pickled_as"] = SimpleNamespace, (), {"hooked": tuple}
