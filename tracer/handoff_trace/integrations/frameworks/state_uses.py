"""Which parts of shared state a line of the user's code uses, from its source.

Frameworks hand their state over as a plain dict or model, and a stand-in that watched its reads could be told from
the real thing. So when the user's code fetches the state, the expression around that fetch says what it is after:

    self.state.notes = text             stores ("notes",)
    state = await ctx.store.get("x")    whatever the function goes on to do with `state`
    render(self.state)                  reads (), which is everything
"""

import ast
import functools
import itertools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Literal, NamedTuple

from handoff_trace.record.sources import parse_file


class Use(NamedTuple):
    # "asks" is a read that allows for absence, as `get` does.
    action: Literal["reads", "asks", "stores"]
    # A part is text, or a Name whose value only the running function knows.
    path: tuple[str | ast.Name, ...] = ()
    line: int | None = None


_EVERYTHING = (Use("reads"),)
_ASKING = ("get", "pop")
_STORING = ("update", "clear")
_SAVING = ("set", "set_state")


def uses_in(frame: FrameType) -> list[Use]:
    """The uses of the value that the frame is fetching. Each path is text, and ends where a key is unknown."""
    found = []
    for use in _uses_at(frame.f_code, frame.f_lasti):
        parts = (part if isinstance(part, str) else _variable(frame, part) for part in use.path)
        known = tuple(itertools.takewhile(lambda part: isinstance(part, str), parts))
        found.append(Use(use.action, known, use.line or frame.f_lineno))  # type: ignore[arg-type]
    return found


def _variable(frame: FrameType, name: ast.Name) -> object:
    # On a later line it may hold something else.
    if name.id in frame.f_code.co_varnames + frame.f_code.co_cellvars + frame.f_code.co_freevars:
        return frame.f_locals.get(name.id) if name.lineno == frame.f_lineno else None
    return frame.f_globals.get(name.id)


@functools.lru_cache(maxsize=4096)
def _uses_at(code: CodeType, offset: int) -> tuple[Use, ...]:
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    parents = _parents(code.co_filename)
    fetches = (node for node in parents if isinstance(node, ast.Attribute | ast.Call))
    fetch = next((node for node in fetches if (node.end_lineno, node.end_col_offset) == (line, column)), None)
    return tuple(dict.fromkeys(_Follower(parents).uses(fetch, ()))) if fetch else _EVERYTHING


@functools.lru_cache(maxsize=32)
def _parents(filename: str) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(parse_file(filename)) for child in ast.iter_child_nodes(node)}


class _Follower:
    def __init__(self, parents: dict[ast.AST, ast.AST]) -> None:
        self._parents = parents
        self._followed: set[str] = set()

    def uses(self, node: ast.expr, path: tuple[str | ast.Name, ...]) -> Iterator[Use]:
        """What is done with the node's value, which is this part of the state."""
        parent = self._parents[node]
        call = self._parents.get(parent)
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            yield Use("reads" if isinstance(parent, ast.AugAssign) else "stores", path, node.lineno)
        elif isinstance(parent, ast.Attribute) and isinstance(call, ast.Call) and call.func is parent:
            yield self._method(parent.attr, call, path)
        else:
            yield from self._onward(node, parent, path)

    def _onward(self, node: ast.expr, parent: ast.AST, path: tuple[str | ast.Name, ...]) -> Iterator[Use]:
        match parent:
            case ast.Await():
                yield from self.uses(parent, path)
            case ast.Attribute(attr=name):
                yield from self.uses(parent, (*path, name))
            case ast.Subscript(value=value, slice=key) if value is node:
                yield from self.uses(parent, (*path, _part(key)))
            case (
                ast.Assign(targets=[ast.Name() as name])
                | ast.AnnAssign(target=ast.Name() as name)
                | ast.withitem(optional_vars=ast.Name() as name)
            ) if not path:
                yield from self._through(name)
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[right]) if right is node and not path:
                pass
            case ast.Call(func=ast.Attribute(attr=name)) if name in _SAVING and not path:
                pass
            case _:
                yield Use("reads", path, node.lineno)

    def _method(self, name: str, call: ast.Call, path: tuple[str | ast.Name, ...]) -> Use:
        if name in _ASKING and call.args:
            return Use("asks", (*path, _part(call.args[0])), call.lineno)
        if name == "setdefault" and call.args:
            return Use("reads", (*path, _part(call.args[0])), call.lineno)
        return Use("stores" if name in _STORING else "reads", path, call.lineno)

    def _through(self, variable: ast.Name) -> Iterator[Use]:
        if variable.id in self._followed:
            return
        self._followed.add(variable.id)
        function: ast.AST = variable
        while not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef | ast.Module):
            function = self._parents[function]
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and node.id == variable.id and isinstance(node.ctx, ast.Load):
                yield from self.uses(node, ())


def _part(key: ast.expr) -> str | ast.Name:
    if isinstance(key, ast.Constant) and isinstance(key.value, str):
        return key.value
    return key if isinstance(key, ast.Name) else ast.Name("", lineno=0)
