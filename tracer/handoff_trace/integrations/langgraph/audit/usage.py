"""The keys and nodes that a function names in its source. LangGraph itself knows no node's writes before it runs."""

import ast
import functools
import inspect
import types
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.integrations.langchain.functions import closed_over, plain_function
from handoff_trace.record.sources import parse_file

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_parse = functools.cache(parse_file)


@dataclass(slots=True)
class KeyUse:
    asks: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    # Every return value was understood, so `writes` lacks nothing.
    complete: bool = False
    # Names that it returns or gives to `goto`; `fans_out` if it may give several at once.
    targets: set[str] = field(default_factory=set)
    fans_out: bool = False
    sends: set[str] = field(default_factory=set)


def usage_of(target: Any) -> KeyUse:
    function = plain_function(target)
    function = function and inspect.unwrap(function)
    tree = _definition(function.__code__) if isinstance(function, types.FunctionType) else None
    return _Reader(function, tree).read() if function and tree else KeyUse()


def _definition(code: types.CodeType) -> Function | None:
    spots = [(line, column) for line, _, column, end in code.co_positions() if line and column and end]
    found: Function | None = None
    for node in ast.walk(_parse(code.co_filename)):
        if isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and node.lineno == code.co_firstlineno:
            start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
            # Several may start on one line; the walk reaches the innermost last.
            found = node if all(start <= spot <= end for spot in spots) else found
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == code.co_name:
            first = min(part.lineno for part in (node, *node.decorator_list))
            found = node if first == code.co_firstlineno else found
    return found


class _Reader:
    def __init__(self, function: types.FunctionType, tree: Function) -> None:
        self._tree, self._usage = tree, KeyUse(complete=True)
        self._outside = function.__globals__ | closed_over(function)
        for name in function.__code__.co_varnames:
            self._outside.pop(name, None)
        names = [argument.arg for argument in (*tree.args.posonlyargs, *tree.args.args)]
        self._state = next((name for name in names if name not in ("self", "cls")), None)
        self._followed: set[str] = set()

    def read(self) -> KeyUse:
        for node in ast.walk(self._tree):
            self._note(node)
        if isinstance(self._tree, ast.Lambda):
            self._returned(self._tree.body)
        pending = list(ast.iter_child_nodes(self._tree))
        for node in pending:
            if isinstance(node, ast.Return) and node.value:
                self._returned(node.value)
            elif not isinstance(node, Function):
                pending += ast.iter_child_nodes(node)
        return self._usage

    def _text(self, node: ast.AST | None) -> set[str]:
        value = self._outside.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", None)
        return {value} if isinstance(value, str) else set()

    def _note(self, node: ast.AST) -> None:
        usage, state = self._usage, self._state
        match node:
            case ast.Subscript(ast.Name(name), key, ast.Load()) if name == state:
                usage.asks |= self._text(key)
            case ast.Call(ast.Attribute(ast.Name(name), "get"), [key, *_]) if name == state:
                usage.asks |= self._text(key)
            case ast.Call(ast.Name("getattr" | "hasattr"), [ast.Name(name), key, *_]) if name == state:
                usage.asks |= self._text(key)
            case ast.Compare(key, [ast.In() | ast.NotIn()], [ast.Name(name)]) if name == state:
                usage.asks |= self._text(key)
            case ast.Attribute(ast.Name(name), attribute, ast.Load()) if name == state and not hasattr(dict, attribute):
                usage.asks.add(attribute)
            case ast.Call(ast.Name("Send") | ast.Attribute(_, "Send"), [target, *_]):
                usage.sends |= self._text(target)

    def _returned(self, node: ast.AST) -> None:
        usage = self._usage
        match node:
            case ast.Dict(keys):
                names = [self._text(key) for key in keys]
                usage.writes.update(*names)
                usage.complete &= all(names)
            case ast.IfExp(_, body, orelse):
                self._returned(body)
                self._returned(orelse)
            case ast.List(items) | ast.Tuple(items):
                usage.fans_out |= len(items) > 1
                for item in items:
                    self._returned(item)
            case ast.ListComp(item):
                usage.fans_out = True
                self._returned(item)
            case ast.Call(ast.Name("Command") | ast.Attribute(_, "Command"), [], keywords):
                given = {keyword.arg: keyword.value for keyword in keywords}
                for name in ("update", "goto") if "graph" not in given else ():
                    if name in given:
                        self._returned(given[name])
            case ast.Call(ast.Name("Send") | ast.Attribute(_, "Send")) | ast.Constant(None):
                pass
            case ast.Call(ast.Name("dict"), [], keywords):
                usage.writes.update(keyword.arg for keyword in keywords if keyword.arg)
            case ast.Name(name) if name not in self._outside:
                self._follow(name)
            case _:
                usage.targets |= self._text(node)
                usage.complete &= bool(self._text(node))

    def _follow(self, name: str) -> None:
        """What a local variable was given. It may have been changed in other ways too."""
        self._usage.complete = False
        if name in self._followed:
            return
        self._followed.add(name)
        for node in ast.walk(self._tree):
            match node:
                case ast.Assign([ast.Name(target)], value) if target == name:
                    self._returned(value)
                case ast.Subscript(ast.Name(target), key, ast.Store()) if target == name:
                    self._usage.writes |= self._text(key)
                case ast.Attribute(ast.Name(target), attribute, ast.Store()) if target == name:
                    self._usage.writes.add(attribute)
