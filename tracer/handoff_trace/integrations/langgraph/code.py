"""What can be told of a user's function from its bytecode, without calling it."""

import dis
import functools
import inspect
import types
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from handoff_trace.integrations.langchain.functions import closed_over, is_library, package_of, plain_function

_MOST_FUNCTIONS = 30
# These read a dict through the C API, which a subclass cannot see, or treat an exact dict differently.
_UNSEEN_READERS = frozenset(
    {"model_validate", "parse_obj", "validate_python", "dump_python", "dump_json", "orjson", "ormsgpack", "msgpack"}
    | {"msgspec", "ujson", "marshal", "eval", "exec", "pickle", "_pickle", "cloudpickle", "dill", "shelve"}
)
_PLUMBING = frozenset({"RESUME", "NOP", "TO_BOOL", "COPY", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "EXTENDED_ARG"})


@dataclass(frozen=True, slots=True)
class CodeFacts:
    # False when handing it a dict subclass could change what it does, or hide a read.
    watchable: bool
    interrupts: bool


def code_facts(target: Any) -> CodeFacts:
    modules: set[str] = set()
    facts = _facts(tuple(_reachable(target, modules)))
    return replace(facts, watchable=False) if modules & _UNSEEN_READERS else facts


@functools.lru_cache(maxsize=2048)
def _facts(codes: tuple[types.CodeType, ...]) -> CodeFacts:
    names = {name for code in codes for name in code.co_names}
    listings = [instructions(code) for code in codes]
    exact = any(map(_tests_exact_type, listings))
    return CodeFacts(
        watchable=bool(codes) and not exact and not names & _UNSEEN_READERS,
        interrupts="interrupt" in names,
    )


def _reachable(target: Any, packages: set[str]) -> Iterator[types.CodeType]:
    """The code of the function, and of the functions and methods that it names, closes over or defines.

    `packages` gains the package of each module, function and object that they name.
    """
    first = plain_function(target)
    pending: list[Any] = [first] if first else []
    seen, holders = set(pending), [getattr(target, "__self__", target)]
    for function in pending:
        codes = codes_in(function.__code__)
        yield from codes
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        named = [*map(function.__globals__.get, names), *closed_over(function).values()]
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


def codes_in(code: types.CodeType) -> list[types.CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    codes = [code]
    for each in codes:
        codes += [constant for constant in each.co_consts if isinstance(constant, types.CodeType)]
    return codes


def instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in _PLUMBING]


def _tests_exact_type(listing: list[dis.Instruction]) -> bool:
    """`x is dict`, the one test that tells the watching dict from a plain one."""
    return any(a.opname == "LOAD_GLOBAL" and a.argval == "dict" and b.opname == "IS_OP" for a, b in pairwise(listing))
