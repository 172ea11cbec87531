"""The hooks of the functions and formats that cut: `islice`, a `deque` with a `maxlen`, `textwrap`, a precision,
`file.read(n)`.

The source cannot show what a name like `shorten` stands for. So the hook is given the function as it is about to be
called, and where it is one of Python's own, returns a stand-in that calls it and notes what it cut.
"""

import ast
import copy
import functools
import io
import itertools
import re
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from time import time_ns
from types import BuiltinMethodType, CodeType, FunctionType, GeneratorType
from typing import Any

from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.watch import empty_fields
from handoff_trace.record.watch.buffer import Cut, Site
from handoff_trace.record.watch.operations import (
    ALL,
    COPIED_ITEMS,
    ITERATORS,
    REMEMBERED,
    SLICED,
    WRAPPED,
    are_records,
    as_plain,
    copy_of,
    is_record,
    items_of,
    note_items,
    note_slice,
    origins,
    remember,
    start_like,
)
from handoff_trace.record.watch.wording import note_template

_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?[-#0 +]*(\*|\d*)(?:\.(\*|\d+))?([a-zA-Z%])")
_BRACE_PRECISION = re.compile(r"(\{[^{}]*:[^{}.]*)\.(?:\d+|\{\w*\})(s?\})")
PRECISION = re.compile(r"\.(\d+)s?$")
_VIEW_ITERATORS: frozenset[type] = frozenset({type(iter({})), type(iter({}.values())), type(iter({}.items()))})
# An iterator that is read in batches is copied for each, so no more of it than this.
_AHEAD = 200
# Of a file whose start was read, this many more characters are taken for the whole.
_MOST_UNREAD = 2**20


def formatting(site: Site, value: Any, precision: Any) -> Any:
    """The hook of `f"{value:.80}"`."""
    if issubclass(type(value), str) and type(precision) is int and not site.is_undone():
        site.add(Cut(time_ns(), as_plain(value), slice(precision)))
    return value


class Window:
    """A deque with a `maxlen`. Its items leave as others come, so it is looked at before each model call."""

    def __init__(self, site: Site, items: deque[Any], given: list[Any]) -> None:
        self.site, self.items = site, weakref.ref(items)
        # What it has held since it was last looked at, and how many items left before those.
        self._passed = deque(given if are_records(given) else (), maxlen=COPIED_ITEMS)
        self._gone = 0
        self._last: int | None = None
        self._unread: deque[Any] | None = None

    def adding(self, items: deque[Any]) -> None:
        if items and is_record(type(items[0])):
            # A function's own deque would be gone before the model call.
            self._unread = items
            if len(items) == items.maxlen:
                self._passed.append(items[0])

    def look(self) -> None:
        items, self._unread = self.items(), None
        if not items or self._last == id(items[-1]) or type(items[0]) in (int, float):
            return
        now = list(items.copy())
        self._last, present = id(now[-1]), set(map(id, now))
        left = {id(item): item for item in self._passed.copy() if id(item) not in present}
        whole = [*left.values(), *now] if len(now) == items.maxlen else now
        part = slice(len(whole) - len(now), None)
        self.site.add(Cut(time_ns(), copy_of(whole), part, self._gone + len(whole), limit=items.maxlen))
        self._gone += len(whole) - len(now)
        self._passed = deque(now if are_records(now) else (), maxlen=COPIED_ITEMS)


windows: dict[int, Window] = {}


def appending(value: Any) -> Any:
    """The hook of `value.append(item)`, in a module that makes a deque with a `maxlen`."""
    if type(value) is deque and (window := windows.get(id(value))) and window.items() is value:
        window.adding(value)
    return value


def calling(site: Site, function: Any) -> Any:
    """The hook of a call that may be one of Python's own that cut. For those it returns a stand-in."""
    if type(function) is BuiltinMethodType and type(owner := function.__self__) is str and note_template(owner):
        _note_fields(site, owner)
    follow = _follower(function)
    return functools.partial(_unseen_call, follow, site, function) if follow else function


@guarded
def _note_fields(site: Site, template: str) -> None:
    """Those of a template from a file are known by the line that fills it."""
    for field in empty_fields.fields_of(ast.Constant(template)):
        empty_fields.note(site, field, replaces=False)


def _unseen_call(follow: Callable[..., Any], site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`follow` gets the call's result, and returns None or a result to give in its place."""
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        # A bare `raise` does not put this frame back.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise
    other = follow(site, function, result, args, kwargs)
    return result if other is None else other


def _follower(function: Any) -> Callable[..., Any] | None:
    if type(function) is BuiltinMethodType:
        owner = function.__self__
        if function is format:
            return _formatted_value
        if type(owner) is io.TextIOWrapper:
            return _read
        return _formatted if type(owner) is str and _has_precision(owner) else None
    if function is itertools.islice:
        return _isliced
    if function is deque:
        return _bounded
    if type(function) is FunctionType and function.__module__ == "textwrap":
        return _wrapped if function.__name__ == "wrap" else _shortened
    return None


@guarded
def _isliced(site: Site, function: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if site.is_undone():
        return function(args[0], None)
    given = _unread(args[0])
    if issubclass(type(given), SLICED):
        return note_slice(site, given, slice(*args[1:]))
    return note_items(site, items_of(given), slice(*args[1:]))


def _unread(given: Any) -> Any:
    """The items that an iterator has yet to give, or to make its own from one for one. It is not moved on."""
    kind = type(given)
    if kind is enumerate or kind is map:
        sources = given.__reduce__()[1]
        return _unread(sources[0] if kind is enumerate else sources[1])
    if kind is GeneratorType and given.gi_frame and _maps_each(given.gi_code):
        return _unread(given.gi_frame.f_locals[".0"])
    if kind not in ITERATORS and kind not in _VIEW_ITERATORS:
        return given
    state: Any = given.__reduce__()
    return state[1][0] if state[2:] == (0,) and state[0] is iter else list(itertools.islice(copy.copy(given), _AHEAD))


@functools.lru_cache(maxsize=256)
def _maps_each(code: CodeType) -> bool:
    """Whether it is a generator expression with one `for` and no condition."""
    import dis

    names = [each.opname for each in dis.get_instructions(code)]
    return code.co_name == "<genexpr>" and names.count("FOR_ITER") == 1 and not any("_IF_" in name for name in names)


@guarded
def _bounded(site: Site, function: Any, items: deque[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not items.maxlen:
        return None
    source = args[0] if args else kwargs.get("iterable")
    given: Any = source if type(source) is str else items_of(source)
    if site.is_undone():
        return deque(given or items)
    if type(source) is str:
        return note_slice(site, source, slice(-items.maxlen, None))
    if not given and len(items) == items.maxlen:
        # It was filled from an iterator, and what went before is gone.
        return None
    remember(windows, id(items), window := Window(site, items, given), REMEMBERED)
    window.look()
    return None


@guarded
def _shortened(site: Site, function: Any, short: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`textwrap.shorten`, and `fill` or `wrap` with `max_lines`."""
    given = {"width": 70, **dict(zip(("text", "width"), args, strict=False)), **kwargs}
    text, width = as_plain(given["text"]), given["width"]
    lines = 1 if function.__name__ == "shorten" else given.get("max_lines")
    if type(text) is not str or type(width) is not int or type(lines) is not int:
        return None
    if site.is_undone():
        return text if function.__name__ == "shorten" else function(*args, **kwargs | {"max_lines": None})
    is_whole = "".join(short.split()) == "".join(text.split())
    part = ALL if is_whole else start_like(text, short.removesuffix(given.get("placeholder", " [...]").strip()))
    site.add(Cut(time_ns(), text, part, limit=width * lines))
    return None


def _wrapped(site: Site, function: Any, lines: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("max_lines"):
        return _shortened(site, function, " ".join(lines), args, kwargs)
    if args and issubclass(type(args[0]), str):
        remember(origins, id(lines), (lines, as_plain(args[0]), WRAPPED), 16)
    return None


@guarded
def _read(site: Site, method: Any, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`file.read(4000)`. The rest is read through a file object of our own, so the program's stays where it is."""
    file, most = method.__self__, args[0]
    if type(most) is not int or most < 1 or site.is_busy:
        return None
    if site.is_undone():
        return text + method()
    if len(text) < most:
        note_slice(site, text, slice(most))
    elif type(name := getattr(file, "name", None)) is str and Path(name).is_file():
        with suppressed(OSError), Path(name).open(encoding=file.encoding, errors="replace") as again:
            if again.read(most) == text:
                note_slice(site, text + again.read(_MOST_UNREAD), slice(most))
    return None


@guarded
def _formatted_value(site: Site, function: Any, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(args) == 2 and type(args[1]) is str and (precision := PRECISION.search(args[1])):
        formatting(site, args[0], int(precision[1]))
    return args[0] if site.undone and issubclass(type(args[0]), str) else None


def _has_precision(template: str) -> bool:
    return "." in template and _BRACE_PRECISION.search(template) is not None


@guarded
def _formatted(site: Site, method: Any, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if site.is_undone():
        return "".join(_fields(method, args, kwargs, None))
    list(_fields(method, args, kwargs, site))
    return None


def _fields(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any], site: Site | None) -> Iterator[str]:
    """With a site, notes each text that a precision cuts. Without one, gives the result's parts with nothing cut."""
    import string

    formatter, numbers = string.Formatter(), itertools.count()
    names = args[0] if method.__name__ == "format_map" else kwargs
    if site and type(names) is not dict:
        return

    def plain(name: str) -> Any:
        name = name or str(next(numbers))
        return args[int(name)] if name.isdecimal() else names.get(name)

    for literal, name, spec, conversion in formatter.parse(method.__self__):
        yield literal
        if name is None:
            continue
        if name[:1] in (".", "["):
            name = f"{next(numbers)}{name}"
        value = plain(name) if site or not name else formatter.get_field(name, args, names)[0]
        spec = re.sub(
            r"\{(\w*)\}", lambda inner: str(n) if type(n := plain(inner[1])) in (int, str) else "", spec or ""
        )
        if (precision := PRECISION.search(spec)) and issubclass(type(value), str):
            spec = spec[: precision.start()]
            if site:
                formatting(site, value, int(precision[1]))
        if not site:
            yield format(formatter.convert_field(value, conversion), spec)


def interpolating(site: Site, template: Any, values: Any) -> tuple[Any, Any]:
    """The hook of `"%.80s" % values`."""
    if type(template) is str and "." in template:
        return _interpolated(site, template, values) or (template, values)
    return template, values


@guarded
def _interpolated(site: Site, template: str, values: Any) -> tuple[str, Any]:
    given = list(values) if type(values) is tuple else [values]
    numbers, whole = itertools.count(), template
    for field in _PERCENT_FIELD.finditer(template):
        name, width, precision, kind = field.groups()
        taken = [] if name or kind == "%" else [next(numbers) for _ in range((width, precision).count("*") + 1)]
        if kind != "s" or not precision or (taken and taken[-1] >= len(given)):
            continue
        value = given[taken[-1]] if taken else values.get(name) if type(values) is dict else None
        if precision != "*":
            formatting(site, value, int(precision))
            whole = whole.replace(field[0], field[0].replace(f".{precision}", ""), 1)
        elif taken:
            formatting(site, value, given[taken[-2]])
            given[taken[-2]] = 2**31 - 1
    return (whole, tuple(given) if type(values) is tuple else values) if site.is_undone() else (template, values)
