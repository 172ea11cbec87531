"""Whether a reducer kept a write for what it was, or for its place in the order.

The values alone cannot say: of 3 and 9, both `max` and last-write-wins keep 9. So the reducer is tried once more, on
copies of the same writes in reverse. That is done only where its code can reach nothing but its arguments.
"""

import copy
import dis
import functools
import operator
import types
from typing import Any

from handoff_trace.integrations.langchain.functions import closed_over
from handoff_trace.integrations.langgraph.code import codes_in
from handoff_trace.record.guard import suppressed
from handoff_trace.record.snapshot import snapshot, to_json
from handoff_trace.spans.payload import Payload

_BUILT_IN = (max, min, operator.or_, operator.and_)
_HARMLESS = frozenset(
    {"abs", "all", "any", "bool", "dict", "float", "int", "isinstance", "len", "list", "max", "min", "reversed"}
    | {"set", "sorted", "str", "sum", "tuple", "zip", "enumerate"}
)
_REACHING_OUT = ("STORE_GLOBAL", "STORE_ATTR", "DELETE_", "IMPORT_")
_CHANGING = frozenset({"append", "extend", "insert", "update", "setdefault", "pop", "remove", "clear", "sort", "add"})
_CONSTANTS = (str, int, float, bool, type(None))


def try_reversed(channel: Any, inputs: list[Payload]) -> bool | None:
    """Whether the order of the inputs, the old value first, makes no difference. None if that cannot be tried."""
    reducer: Any = getattr(channel, "operator", None)
    if type(channel).__name__ == "AnyValue":
        return False
    if not _is_harmless(reducer):
        return None
    distinct = list({to_json(value): value for value in (inputs if inputs[0] else inputs[1:])}.values())
    results = []
    for order in (distinct, distinct[::-1]) if len(distinct) > 1 else ():
        with suppressed(Exception):
            results.append(snapshot(functools.reduce(reducer, copy.deepcopy(order))))
    if len(results) < 2:
        return None
    first, second = (sorted(map(to_json, each)) if isinstance(each, list) else each for each in results)
    # A number or a text that is none of the inputs was computed from them.
    return first == second or not (isinstance(first, list | dict) or (first in distinct and second in distinct))


def _is_harmless(reducer: Any) -> bool:
    if type(reducer) is not types.FunctionType:
        return reducer in _BUILT_IN
    names, changes = _reach(reducer.__code__)
    if names is None:
        return False
    outside = list(closed_over(reducer).values())
    outside += [reducer.__globals__[name] for name in names if name in reducer.__globals__]
    known = all(name in _HARMLESS or name in reducer.__globals__ for name in names)
    return known and all(_is_constant(value, tables=not changes) for value in (*outside, *(reducer.__defaults__ or ())))


@functools.lru_cache(maxsize=512)
def _reach(code: types.CodeType) -> tuple[frozenset[str] | None, bool]:
    """The global names that the code uses, or None if it may set one; and whether it changes any object."""
    codes = codes_in(code)
    listing = [instruction for each in codes for instruction in dis.get_instructions(each)]
    enclosing = (i for i in listing if i.opname == "STORE_DEREF" and i.argval in code.co_freevars)
    if any(enclosing) or any(i.opname.startswith(_REACHING_OUT) for i in listing):
        return None, True
    changes = any(
        i.opname.startswith(("STORE_SUBSCR", "STORE_SLICE")) or (i.opname == "BINARY_OP" and i.argrepr.endswith("="))
        for i in listing
    ) or any(_CHANGING.intersection(each.co_names) for each in codes)
    return frozenset(i.argval for i in listing if i.opname == "LOAD_GLOBAL"), changes


def _is_constant(value: Any, *, tables: bool) -> bool:
    """`tables`: a list or dict of constants will do, such as a ranking of severities."""
    if type(value) in (tuple, frozenset) or (tables and type(value) in (list, dict, set)):
        items = [*value, *value.values()] if type(value) is dict else value
        return all(type(item) in _CONSTANTS for item in items)
    return type(value) in _CONSTANTS
