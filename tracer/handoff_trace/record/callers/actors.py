"""Telling the function that made a model call from the helpers through which it went.

    def ask(prompt): return client.responses.create(model="m", input=prompt).output_text
    def plan(job): return ask(f"Plan {job}")
    def review(text): return ask(f"Review {text}")

Several functions name `ask`, so its calls are `plan`'s and `review`'s. This is read from the loaded code, not from
the calls made so far, so that a step has the same name on the first call as on the last.

Classes are known as a person knows them, by their names. `OpenAIModel.query` passes on a prompt that it did not write,
so it is a helper too. `CodeAgent.think` works from its object's memory, so the step is that agent.
"""

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from handoff_trace.record.callers.stack import CallerFrame, Stand, giver, is_users, users_among
from handoff_trace.record.shapes import is_model
from handoff_trace.record.sources import shown_name

# A shorter text could be in a prompt by chance.
_LEAST_WORDS_CHARS = 6
_WRAPPER_LEVELS = 4
_CALL_DEPTH = 3
_CLIENT_METHOD = re.compile(r"(Model|LM|Llm|Client|Provider|Backend)(?![a-z])\w*\.\w+$")
_AGENT_METHOD = re.compile(r"Agent(?![a-z])\w*\.\w+$")
# Calling an object runs one of these, so the object's class is the name to show.
_CALLING_METHODS = ("__call__", "forward", "aforward")
# A helper's calls are never given to a script or a test.
_NO_STEPS = ("<module>", "test_")


# Its code and its globals.
_Function = tuple[CodeType, Mapping[str, Any]]
_Names = frozenset[str]


class Actor(NamedTuple):
    """The step that a call belongs to: its name, and the invocation that it lasts for."""

    name: str
    frame: FrameType


class _LoadedCode:
    """Which of the user's functions use each name, and which have it."""

    def __init__(self) -> None:
        # For each name, the globals of each function that uses it, by the function's file and name.
        self._users: dict[str, dict[tuple[str, str], Mapping[str, Any]]] = {}
        self.bearers: dict[str, set[str]] = {}
        # By a function's qualified name, the modules that define one. Which tests are loaded varies from run to run.
        self.homes: dict[str, set[str]] = {}
        self._functions: dict[str, dict[int, _Function]] = {}
        self._leads: dict[object, bool] = {}
        self._shared: dict[tuple[CodeType, int], bool] = {}
        # By id, since equal code may lie in two files.
        self._seen: dict[int, CodeType] = {}
        self._modules: set[str] = set()

    def catch_up(self, frames: Sequence[FrameType]) -> None:
        """Threads may make their first calls at once, so nothing counts as read until all of it is."""
        if unseen := [frame for frame in frames if id(frame.f_code) not in self._seen]:
            modules, read = sys.modules.keys() - self._modules, dict(self._seen)
            for name in modules:
                if type(module := sys.modules.get(name)) is type(sys):
                    self._add_module(vars(module), read)
            for frame in unseen:
                self._add_module(frame.f_globals, read)
                self._add(frame.f_code, frame.f_globals, read)
            self._modules |= modules
            self._seen |= read
            self._leads.clear()

    def is_shared(self, frame: FrameType) -> bool:
        code, home = frame.f_code, frame.f_globals
        key = (code, len(users := self._users.get(code.co_name, {})))
        if key not in self._shared:
            # Whose method a name means cannot be told, but another module's function of the same name can.
            is_method = code.co_qualname != code.co_name
            sharers = [names for names in list(users.values()) if is_method or _can_reach(names, home, code.co_name)]
            self._shared[key] = len(sharers) > 1
        return self._shared[key]

    def most_written_for(self, caller: FrameType, helper: str, prompt: str) -> int:
        """The most of a prompt that one of the functions wrote which the caller names, and which ask no model."""
        home, asks = caller.f_globals, frozenset({helper})
        named = (name for name in names_in(caller.f_code) if not self.leads_to(frozenset({name}), home, asks))
        return max((_written(*each, prompt) for name in named for each in self._meant(name, home)), default=0)

    def leads_to(self, names: _Names, home: Mapping[str, Any], goals: _Names, depth: int = _CALL_DEPTH) -> bool:
        """Whether one of these names, as that module uses them, is a goal or a function that leads to one."""
        if (known := self._leads.get(key := (names, id(home), goals, depth))) is None:
            functions = (each for name in (names if depth else ()) for each in self._meant(name, home))
            further = (self.leads_to(names_in(code), its_home, goals, depth - 1) for code, its_home in functions)
            known = self._leads[key] = not goals.isdisjoint(names) or any(further)
        return known

    def _meant(self, name: str, user: Mapping[str, Any]) -> list[_Function]:
        """Those in that module, else the one that it has imported, or the only method of that name."""
        known = list(self._functions.get(name, {}).values())
        if own := [(code, home) for code, home in known if home is user]:
            return own
        # A function's lambdas and comprehensions are listed with it.
        is_only = len(self.bearers.get(name, ())) == len({id(home) for _, home in known}) == 1
        is_only_method = is_only and name not in self.bearers[name] and not name.startswith("__")
        imported = [(code, home) for code, home in known if name in home and _can_reach(user, home, name)]
        return known if is_only_method else imported

    def _add_module(self, names: Mapping[str, Any], read: dict[int, CodeType]) -> None:
        module = str(names.get("__name__"))
        if is_users(str(names.get("__file__") or "<string>"), module):
            for code in (code for value in list(names.values()) for code in _codes(value, module)):
                if code.co_filename == names.get("__file__", code.co_filename) and is_users(code.co_filename, module):
                    self._add(code, names, read)

    def _add(self, code: CodeType, names: Mapping[str, Any], read: dict[int, CodeType]) -> None:
        if id(code) in read:
            return
        read[id(code)] = code
        # A lambda or a comprehension is part of the function around it.
        function = code.co_qualname.partition(".<locals>.<")[0]
        own = function.rpartition(".")[2]
        if code.co_flags & inspect.CO_NEWLOCALS and not own.startswith(("<", "test_")):
            self.bearers.setdefault(own, set()).add(function)
            self._functions.setdefault(own, {})[id(code)] = code, names
            if not _last_part(module := str(names.get("__name__"))).startswith(("__", "test_")):
                self.homes.setdefault(function, set()).add(module)
            for name in {*code.co_names, *code.co_freevars} - {own}:
                self._users.setdefault(name, {})[code.co_filename, function] = names
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._add(inner, names, read)


_loaded = _LoadedCode()
catch_up, leads_to = _loaded.catch_up, _loaded.leads_to


def acting_frames(frames: list[CallerFrame], prompt: str) -> list[CallerFrame]:
    """The frames from that of the function which made the call, outwards."""
    catch_up([each.frame for each in frames])
    frames = [each for each in frames if not _only_passes_on(each.frame.f_code)] or frames
    frames = _beyond_clients(frames, prompt)
    chosen = 0
    for place, (inner, outer) in enumerate(pairwise(each.frame for each in frames)):
        name = inner.f_code.co_name
        if outer.f_code.co_name.startswith(_NO_STEPS):
            break
        is_shared = _loaded.is_shared(inner)
        outer_wrote = is_shared and _wrote(outer, prompt)
        own = 0 if outer_wrote else _written(inner.f_code, inner.f_globals, prompt)
        # A helper may add a system message to the prompt that its caller had another function write.
        if own and not (outer_wrote := is_shared and _loaded.most_written_for(outer, name, prompt) > own):
            break
        if name not in names_in(outer.f_code):
            # `complete(prompt)` may be handed about as a setting, and called by any name.
            is_helper = _was_given(inner, prompt, "prompt")
        else:
            # A shared helper may have private helpers of its own, which are then looked through with it.
            is_helper = is_shared and (place == chosen or outer_wrote or _was_given(inner, prompt))
        chosen = place + 1 if is_helper else chosen
    return frames[chosen:]


def actor_of(every: list[CallerFrame], acting: FrameType, prompt: str) -> Actor:
    """The agent at work, the user's or a library's, unless the acting function wrote the prompt. Else that function.

    `every` has the libraries' frames too.
    """
    frames = [each.frame for each in every if each.owner is every[0].owner]
    methods = [frame for frame in frames if _is_agents(frame.f_code)]
    inside = frames[: frames.index(acting)] if acting in frames and is_users(acting.f_code.co_filename) else frames
    if methods and (methods[0] in inside or (methods[0] is acting and not _wrote(acting, prompt))):
        agent = _object_of(methods[0])
        outermost = [frame for frame in methods if _object_of(frame) is agent][-1]
        names = (inspect.getattr_static(agent, field, None) for field in ("name", "_name"))
        if name := next((each for each in names if type(each) is str), ""):
            return Actor(name, outermost)
        if methods[0] is acting and acting.f_code.co_argcount == 1:
            return Actor(type(agent).__name__, outermost)
    return Actor(_step_name(_giver_of(every, acting, prompt) or Stand.of(acting)), acting)


def _giver_of(every: list[CallerFrame], acting: FrameType, prompt: str) -> Stand | None:
    """The function that handed a shared helper to a pool, as with `pool.map(ask, prompts)`, or that waits for a
    library's own pool."""
    stands = [each for each in given_by.stands if not _only_passes_on(each.code)] if (given_by := giver()) else []
    if stands and not users_among(every):
        return next((each for each in stands if not _CLIENT_METHOD.search(each.code.co_qualname)), stands[0])
    if not stands or not _loaded.is_shared(acting) or _wrote(acting, prompt):
        return None
    own, stand = [each.frame for each in users_among(every) if not _only_passes_on(each.frame.f_code)], stands[0]
    is_named = acting.f_code.co_name in names_in(stand.code)
    return stand if is_named and own[-1:] == [acting] and not stand.code.co_name.startswith(_NO_STEPS) else None


def arguments_of(frame: FrameType) -> dict[str, object]:
    """The function's arguments that are data, as they are now. A client or a connection is left out."""
    code = frame.f_code
    # Reading a frame's variables changes the dictionary that `locals()` gave it.
    is_readable = code.co_name != "<module>" and {"locals", "vars"}.isdisjoint(code.co_names)
    names = inspect.getargs(code).args if is_readable else []
    values = frame.f_locals if names else {}
    return {n: values[n] for n in names if n in values and n not in ("self", "cls") and _is_data(type(values[n]))}


def _is_data(kind: type) -> bool:
    is_record = dataclasses.is_dataclass(kind) or is_model(kind)
    # A LangChain model is a pydantic record too.
    return issubclass(kind, str | int | float | list | tuple | dict) or (is_record and not hasattr(kind, "invoke"))


def _is_agents(code: CodeType) -> bool:
    """Reading a frame's variables changes the dictionary that `locals()` gave it, so such a method is passed over."""
    first = code.co_varnames[0] if code.co_argcount and {"locals", "vars"}.isdisjoint(code.co_names) else ""
    # A library may keep its agent's methods as plain functions.
    is_given_one = first in ("agent", "team") and not is_users(code.co_filename)
    return is_given_one or (first == "self" and bool(_AGENT_METHOD.search(code.co_qualname)))


def _object_of(method: FrameType) -> object:
    return method.f_locals.get(method.f_code.co_varnames[0])


def _beyond_clients(frames: list[CallerFrame], prompt: str) -> list[CallerFrame]:
    """Without the user's own model client, and what that calls."""
    start = 0
    for place, (inner, outer) in enumerate(pairwise(each.frame for each in frames)):
        if outer.f_code.co_name.startswith(_NO_STEPS):
            break
        if _CLIENT_METHOD.search(inner.f_code.co_qualname):
            if any(_wrote(each.frame, prompt) for each in frames[start : place + 1]):
                break
            start = place + 1
    return frames[start:]


def _step_name(stand: Stand) -> str:
    """The function's name, with its class or its module where another has one of that name. Else its file's."""
    code, module = stand.code, str(stand.names.get("__name__"))
    function = code.co_qualname.partition(".<locals>.<")[0]
    name = function.rpartition(".")[2]
    if name.startswith("<") and shown_name(code.co_filename) != code.co_filename:
        return "notebook"
    if name.startswith("<"):
        return "script" if code.co_filename.startswith("<") else code.co_filename.replace("\\", "/").rpartition("/")[2]
    if name in _CALLING_METHODS and name != function:
        return function.split(".")[-2]
    if len(homes := tuple(_loaded.homes.get(function, ()))) > 1 and module in homes:
        return f"{_last_part(module) if len(set(map(_last_part, homes))) == len(homes) else module}.{function}"
    return function.rpartition("<locals>.")[2] if len(_loaded.bearers.get(name, ())) > 1 else name


def _last_part(module: str) -> str:
    return module.rpartition(".")[2]


def _can_reach(names: Mapping[str, Any], home: Mapping[str, Any], function: str) -> bool:
    """Whether a module has another's function: by its name, perhaps as a partial, or through a module."""
    modules = [vars(value) for value in list(names.values()) if type(value) is type(sys)]
    held: list[Any] = [each.get(function) for each in (names, *modules)]
    return any((each.func if type(each) is partial else each) is home.get(function) for each in held)


def _only_passes_on(code: CodeType) -> bool:
    """A lambda, a comprehension, a decorator's wrapper, or a base class's `__call__(self, *args)`."""
    is_around = code.co_argcount == 1 if code.co_name == "__call__" else code.co_freevars and not code.co_argcount
    is_wrapper = bool(is_around and code.co_flags & inspect.CO_VARARGS)
    return is_wrapper or (code.co_name.startswith("<") and code.co_name != "<module>")


def _wrote(frame: FrameType, prompt: str) -> bool:
    return _written(frame.f_code, frame.f_globals, prompt) > 0


def _written(code: CodeType, names: Mapping[str, Any], prompt: str) -> int:
    """The length of the function's own texts, and of the templates that it names, whose opening is in the prompt."""
    modules = [vars(each) for each in map(names.get, code.co_names) if type(each) is type(sys)]
    templates = (home.get(name) for home in (names, *modules) for name in code.co_names)
    texts = (text for text in (*_constants(code), *templates) if type(text) is str)
    openings = ((text.partition("{")[0].lstrip()[:40], len(text)) for text in texts)
    return sum(n for words, n in openings if len(words) >= _LEAST_WORDS_CHARS and _has(prompt, words))


def _has(prompt: str, words: str) -> bool:
    """One word may be a key or a part of a log line, so it counts only as a label that starts a line."""
    if " " in words.strip() or not words.isascii():
        return words in prompt
    return " " in words and (prompt.startswith(words) or f"\n{words}" in prompt)


def _was_given(frame: FrameType, prompt: str, named: str = "") -> bool:
    """Whether the prompt opens with an argument whose name holds `named`, so that the caller chose the words.

    An argument that is so named may also follow a system message.
    """
    texts = (value for name, value in arguments_of(frame).items() if type(value) is str and named in name)
    given = tuple(text for text in texts if len(text) >= _LEAST_WORDS_CHARS)
    return prompt.startswith(given) or (bool(named) and prompt.endswith(given))


def _constants(code: CodeType) -> Iterator[object]:
    for constant in code.co_consts:
        yield from _constants(constant) if isinstance(constant, CodeType) else (constant,)


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> frozenset[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset((*code.co_names, *code.co_freevars)).union(*inner)


def _codes(value: object, module: str, levels: int = _WRAPPER_LEVELS) -> Iterator[CodeType]:
    """The code of a function, of what it wraps, or of a class's methods. Nothing of the value's own is run."""
    kind: Any = type(value)
    inner: list[object] = []
    if type(value) is FunctionType:
        yield value.__code__
        inner = [inspect.getattr_static(value, "__wrapped__", None)]
    elif kind in (staticmethod, classmethod):
        inner = [kind.__func__.__get__(value)]
    elif issubclass(kind, type) and vars(value).get("__module__") == module:
        inner = list(vars(value).values())
    for each in inner if levels else ():
        yield from _codes(each, module, levels - 1)
