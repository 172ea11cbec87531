"""What a reducer does, as far as its code shows without any values."""

import operator
from typing import Any, Literal

from handoff_trace.integrations.langchain.functions import plain_function
from handoff_trace.integrations.langgraph.code import instructions

# "last" and "first" keep one write by its place in the order. "messages" is `add_messages`.
ReducerRule = Literal["last", "first", "add", "union", "messages"] | None
_BUILT_IN: dict[str, ReducerRule] = dict.fromkeys(("add", "iadd", "concat", "iconcat"), "add")
_BUILT_IN |= dict.fromkeys(("or_", "ior"), "union")
_PURE = ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL", "STORE_FAST", "RETURN", "POP_", "JUMP_FORWARD", "JUMP_IF", "IS_OP")
_BY_OPERATIONS: dict[tuple[str, ...], ReducerRule] = {
    ("+",): "add",
    ("|",): "union",
    ("BUILD_MAP", "DICT_UPDATE", "DICT_UPDATE"): "union",
}


def reducer_rule(channel: Any) -> ReducerRule:
    reducer: Any = getattr(channel, "operator", None) or getattr(channel, "reducer", None)
    if type(channel).__name__ == "AnyValue":
        return "last"
    if (function := plain_function(reducer)) is None:
        return next((rule for name, rule in _BUILT_IN.items() if reducer is getattr(operator, name)), None)
    if function.__module__ == "langgraph.graph.message":
        return "messages"
    listing = [i for i in instructions(function.__code__) if not i.opname.startswith(_PURE)]
    if function is reducer and not listing:
        # It calls nothing and can only hand back an argument, so it is safe to try.
        chosen = reducer("old", "new")
        return "last" if chosen == "new" else "first" if chosen == "old" else None
    return _BY_OPERATIONS.get(tuple(i.argrepr if i.opname == "BINARY_OP" else i.opname for i in listing))
