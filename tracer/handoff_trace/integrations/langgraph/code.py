"""What can be told of a user's function from its bytecode, without calling it."""

import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from handoff_trace.integrations.langchain.functions import is_library, package_of, plain_function

_MOST_FUNCTIONS = 30
# These read a dict through the C API, which a subclass cannot see, or treat an exact dict differently.
_UNSEEN_READERS = frozenset(
    {"model_validate", "parse_obj", "validate_python", "dump_python", "dump_json", "orjson", "ormsgpack", "msgpack"}
    | {"msgspec", "ujson", "marshal", "eval", "exec", "pickle", "_pickle", "cloudpickle", "dill", "shelve"}
)
_SORTING = frozenset({"sorted", "sort", "max", "min", "nlargest", "nsmallest", "most_common"})
_PURE = ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL", "STORE_FAST", "RETURN", "POP_", "JUMP_FORWARD", "JUMP_IF", "IS_OP")
_PLUMBING = frozenset({"RESUME", "NOP", "TO_BOOL", "COPY", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "EXTENDED_ARG"})


@dataclass(frozen=True, slots=True)
class CodeFacts:
    # False when handing it a dict subclass could change what it does, or hide a read.
    watchable: bool
    # It slices something to a length, and neither ranks it first nor keeps the rest.
    caps: bool
    # The keys that it only ever indexes at one fixed place, as in `state["verdicts"][0]`.
    picks: dict[str, int]
    interrupts: bool


def code_facts(target: Any) -> CodeFacts:
    modules: set[str] = set()
    facts = _facts(tuple(_reachable(target, modules)))
    return replace(facts, watchable=False) if modules & _UNSEEN_READERS else facts


@functools.lru_cache(maxsize=2048)
def _facts(codes: tuple[types.CodeType, ...]) -> CodeFacts:
    names = {name for code in codes for name in code.co_names}
    listings = [_instructions(code) for code in codes]
    exact = any(map(_tests_exact_type, listings))
    slices = {limits for listing in listings for limits in _slices(listing)}
    return CodeFacts(
        watchable=bool(codes) and not exact and not names & _UNSEEN_READERS,
        caps=slices == {True} and not names & _SORTING,
        picks=_picks(listings),
        interrupts="interrupt" in names,
    )


def reducer_rule(reducer: Callable[[Any, Any], Any]) -> str | None:
    """One of the rules that `spans.state.Channel` lists; None when the reducer's code settles nothing."""
    if reducer in (operator.add, operator.iadd, operator.concat, operator.iconcat):
        return "add"
    if reducer in (operator.or_, operator.ior):
        return "union"
    if reducer in (max, min):
        return "ranks"
    function = plain_function(reducer)
    if function is None:
        return None
    if function.__module__ == "langgraph.graph.message":
        return "messages"
    listing = _instructions(function.__code__)
    if function is reducer and all(i.opname.startswith(_PURE) for i in listing):
        # It calls nothing and can only hand back an argument, so trying it has no effect on the program.
        try:
            chosen = function("old", "new")
            if chosen == "new":
                return "last" if (function(True, False), function(False, True)) == (False, True) else "last_set"
            if chosen == "old":
                return "first"
        except TypeError:
            return None
    operators = [i.argrepr for i in listing if i.opname == "BINARY_OP"]
    codes = list(_reachable(function, set()))
    if any(_SORTING & set(code.co_names) for code in codes):
        return "ranks"
    if all(i.opname.startswith((*_PURE, "BINARY_OP")) for i in listing) and operators in (["+"], ["|"]):
        return "add" if operators == ["+"] else "union"
    names = {i.opname for i in listing if not i.opname.startswith(_PURE)}
    if names == {"BUILD_MAP", "DICT_UPDATE"}:
        return "union"
    if any(_compares(_instructions(code)) for code in codes):
        return "compares"
    return "computes" if set(operators) - {"[]", "|"} else None


def _compares(listing: list[dis.Instruction]) -> bool:
    """Whether it looks at what the values are, beyond whether they are empty."""
    words = any(i.opname == "LOAD_CONST" and isinstance(i.argval, str) and i.argval for i in listing)
    tests = [i for i in listing if i.opname in ("COMPARE_OP", "CONTAINS_OP")]
    return any(words or i.argval in ("<", ">", "<=", ">=") for i in tests)


def _reachable(target: Any, packages: set[str]) -> Iterator[types.CodeType]:
    """The code of the function, and of the functions and methods that it names, closes over or defines.

    `packages` gains the package of each module, function and object that they name.
    """
    first = plain_function(target)
    pending: list[Any] = [first] if first else []
    seen, holders = set(pending), [getattr(target, "__self__", target)]
    for function in pending:
        codes = [function.__code__]
        for code in codes:
            codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
        yield from codes
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        named = [*map(function.__globals__.get, names), *_closed_over(function)]
        named += [inspect.getattr_static(each, name, None) for each in holders for name in names]
        fresh = [each for each in named if _holds_code(each) and not any(each is held for held in holders)]
        holders += fresh[: _MOST_FUNCTIONS - len(holders)]
        named += [inspect.getattr_static(each, name, None) for each in fresh for name in names]
        for other in named:
            packages.add(package_of(other))
            if not isinstance(other, types.FunctionType) or other in seen or len(seen) >= _MOST_FUNCTIONS:
                continue
            if not is_library(other):
                seen.add(other)
                pending.append(other)


def _holds_code(value: object) -> bool:
    """Whether it is a module, class or object of the user's, whose functions a node may call."""
    return type(value) is not types.FunctionType and not is_library(value)


def _closed_over(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue


def _instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in _PLUMBING]


def _tests_exact_type(listing: list[dis.Instruction]) -> bool:
    """`x is dict`, the one test that tells the watching dict from a plain one."""
    return any(a.opname == "LOAD_GLOBAL" and a.argval == "dict" and b.opname == "IS_OP" for a, b in pairwise(listing))


def _slices(listing: list[dis.Instruction]) -> Iterator[bool]:
    """For each slice, whether it sets a length, as `[:n]` and `[-n:]` do, or takes the rest, as `[n:]` and `[:-n]`."""

    def negative(bound: dis.Instruction) -> bool:
        return bound.opname == "UNARY_NEGATIVE" or (bound.opname == "LOAD_CONST" and str(bound.argval)[0:1] == "-")

    for at, instruction in enumerate(listing):
        if isinstance(fixed := instruction.argval, slice):
            if fixed.start or fixed.stop:
                yield fixed.start < 0 if fixed.stop is None else fixed.stop > 0
        elif instruction.opname == "BINARY_SLICE" or (instruction.opname == "BUILD_SLICE" and instruction.arg == 2):
            start, stop = listing[at - 2 : at]
            yield negative(start) if stop.opname == "LOAD_CONST" and stop.argval is None else not negative(stop)


def _picks(listings: list[list[dis.Instruction]]) -> dict[str, int]:
    places: dict[str, set[int | None]] = {}
    for listing in listings:
        for at, instruction in enumerate(listing):
            if instruction.opname == "LOAD_ATTR":
                rest = listing[at + 1 : at + 3]
            elif instruction.opname != "LOAD_CONST" or not isinstance(instruction.argval, str):
                continue
            elif _is_subscript(listing[at + 1]) or listing[at - 1].argval == "get":
                rest = listing[at + 2 : at + 4]
            else:
                continue
            uses = [rest]
            if rest and rest[0].opname == "STORE_FAST":
                uses = [listing[n + 1 : n + 3] for n, i in enumerate(listing) if _loads(i, rest[0].argval)]
            places.setdefault(instruction.argval, set()).update(map(_fixed_index, uses))
    return {key: index for key, found in places.items() if len(found) == 1 and (index := found.pop()) is not None}


def _loads(instruction: dis.Instruction, name: str) -> bool:
    loaded = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    return "LOAD_FAST" in instruction.opname and name in loaded


def _fixed_index(following: list[dis.Instruction]) -> int | None:
    if len(following) == 2 and type(following[0].argval) is int and _is_subscript(following[1]):
        return following[0].argval if following[0].opname in ("LOAD_CONST", "LOAD_SMALL_INT") else None
    return None


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or (instruction.opname == "BINARY_OP" and instruction.argrepr == "[]")
