"""The hooks that rewritten code calls. Each notes what is about to happen, and hands back what it was given.

The operation itself then runs in the program's own frame, so its errors and their tracebacks are the usual ones. No
hook runs the program's code: a subclass is read through its built-in base.
"""

import itertools
import re
import sys
import weakref
from _thread import get_ident
from collections import OrderedDict, deque
from collections.abc import Callable
from time import time_ns
from types import BuiltinMethodType, MethodType
from typing import Any

from handoff_trace.record.guard import guarded
from handoff_trace.record.watch.buffer import Cut, Site, is_plain, limit_of, note_asker
from handoff_trace.spans.keys import Operation

ALL = slice(None)
# The marker of lines that `textwrap.wrap` made.
WRAPPED = "a line's end"
_DATA = frozenset({str, dict, list, tuple, bytes, int, float, bool, type(None)})
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
SLICED = (list, tuple, str, bytes, bytearray)
_LISTED = (list, tuple, range, dict, set, enumerate, zip, *_VIEWS)
ITERATORS = frozenset(type(iter(each)) for each in ([0], (0,), "a", "é", reversed([0])))
# A busy site does not weigh a text or a list that is shorter than this.
_SMALL = 16_384
COPIED_ITEMS = 2000
REMEMBERED = 1000
# An argument is known in a filled template by this many characters of its start.
_START = 24
_MOST_ARGUMENTS, _MOST_REPLACED = 64, 32
# With its cut undone, a loop is stopped when it has gone round this often without a change.
_MOST_ROUNDS = 100
# An overwritten text is joined anew each time, so only this much of its end is followed.
_MOST_GATHERED = 2**18

# The latest lists that were made from a text, by id: the list, the text, and the marker that it was split at.
origins: dict[int, tuple[Any, str, str | None]] = {}
# The lists that were sorted, each by its length and the ids of its ends. To hold them would keep their items alive.
_rankings: dict[tuple[int, int, int], None] = {}
# By thread: what the first hook of an operation leaves for its second, and the tokens that are yet to be decoded.
_in_hand: dict[int, Any] = {}
_decoding: dict[int, tuple[Site, Cut]] = {}
# The iterators of the loops that are running, by site and frame.
_loops: dict[tuple[Site, int], Any] = {}
# By site and frame, all that an assignment would have gathered with `+=`, and its latest value.
_gathered: dict[tuple[Site, int], tuple[str, str]] = {}
# By site and frame: `answered` as of a loop's latest round, and the latest values that it has assigned to one place.
_replaced: dict[tuple[Site, int], tuple[int, deque[Any]]] = {}
# The arguments of the templates that are being filled, by site, frame and name; and those that have shown in a result.
_arguments: dict[tuple[Site, int, str], tuple[Any, Operation]] = {}
used_arguments: set[tuple[Site, str]] = set()
# From frameworks. For an object that fills a template first of all: some of its words, and the names that it takes.
template_readers: list[Callable[[object], tuple[str, set[str]] | None]] = []
# The keys that `get` has found. To ask for one of these where it is absent is no slip.
found_keys: set[str] = set()
# How often a model or a tool has answered. Before the first time, no mapping can hold an answer.
answered = 0


def remember(memory: dict[Any, Any], key: object, value: object, most: int) -> None:
    memory[key] = value
    if len(memory) > most:
        for old in list(memory)[: -most // 2]:
            memory.pop(old, None)


def slicing(site: Site, *, gives_part: bool) -> Callable[[Any, Any], Any]:
    """The hook of `value[part]`, which returns one of the two. Busy loops run it, so it calls little."""
    put_off, weighed = site.latest.append, 0

    def hook(value: Any, part: Any) -> Any:
        nonlocal weighed
        kind = type(value)
        if site.is_busy:
            if kind is str or kind is bytes:
                if len(value) < _SMALL or id(value) == weighed:
                    put_off((note_slice, value, part))
                    return part if gives_part else value
            elif (kind is list or kind is tuple) and value and len(value) < _SMALL:
                # A list of other things would keep them alive.
                if type(value[0]) is str or type(value[0]) is dict or id(value) in origins:
                    put_off((note_slice, value, part))
                return part if gives_part else value
        if type(part) is slice and issubclass(kind, SLICED):
            weighed = id(value)
            note_slice(site, value, part)
        return part if gives_part else value

    return hook


def slicing_both(site: Site) -> Callable[[Any, Any], tuple[Any, Any]]:
    """As `slicing`, where neither the value nor the bounds may be worked out twice, or the cut is to be undone."""
    note = slicing(site, gives_part=True)

    def hook(value: Any, part: Any) -> tuple[Any, Any]:
        if site.undone and type(part) is slice and issubclass(type(value), SLICED):
            return sparing(site, value), ALL
        return value, note(value, part)

    return hook


def sparing(site: Site, value: Any) -> Any:
    """The hook of a list or text whose cut is undone. A loop that waits for it to shrink must not run for ever."""
    site.is_undone()
    if site.is_in_trimming_loop and type(value) in (*SLICED, deque):
        state = value if type(value) in (str, bytes) else (len(value), id(value[-1]) if value else 0)
        site.spared = state, site.spared[1] + 1 if site.spared[0] == state else 1
        if site.spared[1] > _MOST_ROUNDS:
            raise RuntimeError(
                f"handoff-trace: the loop at {site.file}:{site.line} does not end with `{site.expression}` undone"
            )
    return value


def bounding(site: Site, most: Any, items: Any, count: Any = 0) -> Any:
    """The hook of the number in `zip(range(3), items)` and its kind. `count` is how many the loop has taken."""
    if type(most) is not int or most < 1 or type(items) not in (list, tuple):
        return most
    if site.is_undone():
        return max(most, len(items))
    if type(count) is int and count == 0 and not site.is_busy:
        note_slice(site, items, slice(most))
    return most


@guarded
def note_slice(site: Site, value: Any, part: slice) -> None:
    kind = type(value)
    if issubclass(kind, str):
        site.add(Cut(time_ns(), str.__str__(value), part))
    elif issubclass(kind, bytes | bytearray):
        if kind is bytes or not site.is_busy:
            site.add(Cut(time_ns(), value if kind is bytes else memoryview(value).tobytes(), part))
    else:
        note_items(site, value if kind is list or kind is tuple else items_of(value), part)


def items_of(value: Any) -> Any:
    """The items of a container that can be read without using it up, or else nothing."""
    kind = type(value)
    base: Any = next(
        (base for base in (list, tuple, deque, OrderedDict, dict, *_VIEWS) if issubclass(kind, base)), None
    )
    return list(itertools.islice(base.__iter__(value), 50 * COPIED_ITEMS)) if base else ()


def note_items(site: Site, items: Any, part: slice, **known: Any) -> None:
    if not items:
        site.count()
        return
    first, length = type(items[0]), len(items)
    if first is int or first is float:
        if origin := origins.get(id(items)):
            cut = Cut(time_ns(), origin[1], part, length, unit="tokens")
            remember(_decoding, get_ident(), (site, cut), 64)
        site.count()
        return
    if first is str and len(items[0]) == 1 and not site.is_busy and _are_letters(items):
        site.add(Cut(time_ns(), "".join(items), part, **known))
        return
    ranked = site.ranked or (length, id(items[0]), id(items[-1])) in _rankings
    if length <= COPIED_ITEMS and (not site.is_busy or known.get("removed")):
        items = copy_of(items)
    elif known.get("removed") or (first is not str and first is not dict):
        return
    site.add(Cut(time_ns(), items, part, length, ranked, **known))


def _are_letters(items: Any) -> bool:
    return len(items) <= 50 * COPIED_ITEMS and all(type(item) is str and len(item) == 1 for item in items)


def copy_of(items: Any) -> list[Any]:
    """A copy of the list. An object that may own a resource gives its texts, so that it is freed when it always was."""
    if are_records(items):
        return list(items)
    return [item if is_record(type(item)) else _texts_of(item) for item in items]


def is_record(kind: type) -> bool:
    fields = ("__pydantic_extra__", "__dataclass_fields__", "_fields")
    return kind in _DATA or issubclass(kind, str) or any(name in vars(base) for base in kind.__mro__ for name in fields)


def as_plain(value: Any) -> Any:
    """A parser may give its text as a subclass of `str`, whose methods are the program's."""
    return str.__str__(value) if issubclass(type(value), str) else value


def _texts_of(item: Any) -> Any:
    try:
        fields = item if issubclass(type(item), dict) else object.__getattribute__(item, "__dict__")
    except AttributeError:
        return None
    pairs = list(dict.items(fields)) if issubclass(type(fields), dict) else []
    texts = ((name, value) for name, value in pairs if issubclass(type(value), str))
    return {name: as_plain(value) for name, value in texts if type(name) is str and name[:1] != "_"}


def picking(site: Site, value: Any, index: int) -> Any:
    """The hook of `value[0]`, `value[-1]` and the like, which returns the value."""
    if type(value) is list or type(value) is tuple:
        if origin := origins.get(id(value)):
            if not site.is_busy:
                return _pick_piece(site, index, *origin)
            site.latest.append((_pick_piece, index, *origin))
            return value
        if site.undone and all(issubclass(type(item), str) for item in value) and site.is_undone():
            return ["\n\n".join(value)] * len(value)
        if answered and index in (0, -1) and len(value) > 1 + index and not site.is_busy:
            _note_pick(site, value, index)
    return value


@guarded
def _note_pick(site: Site, value: Any, index: int) -> None:
    note_items(site, value, slice(-1, None) if index else slice(1), key="last" if index else "first")


def _pick_piece(site: Site, index: int, pieces: Any, text: str, marker: str | None) -> Any:
    if len(pieces) < 2 or not -len(pieces) <= index < len(pieces) or type(piece := pieces[index]) is not str:
        return pieces
    if site.is_undone():
        return type(pieces)([text] * len(pieces))
    if marker is WRAPPED and not index:
        site.add(Cut(time_ns(), text, start_like(text, piece)))
        return pieces
    index %= len(pieces)
    start = text.rfind(piece) if index == len(pieces) - 1 else text.find(piece, _length_of(pieces[:index]))
    if start >= 0:
        site.add(Cut(time_ns(), text, slice(start, start + len(piece)), operation="split", key=marker))
    return pieces


def start_like(text: str, start: str) -> slice:
    """Where a text's start ends, which was given other spaces."""
    found = re.match(rf"(?:\s*\S){{{len(''.join(start.split()))}}}", text)
    return slice(found.end() if found else 0)


def _length_of(pieces: Any) -> int:
    return sum(len(piece) for piece in pieces if type(piece) is str)


def removing(site: Site, value: Any, part: Any) -> tuple[Any, Any]:
    """The hook of `del value[part]` and `value[part] = []`."""
    if issubclass(type(value), list):
        _note_removal(site, value, part)
    return value, part


def popping(site: Site, value: Any, index: int) -> Any:
    """The hook of `del value[0]`, and of a `value.pop(0)` whose result is thrown away."""
    if issubclass(type(value), list | deque):
        _note_removal(site, value, index)
    return value


@guarded
def _note_removal(site: Site, value: Any, part: Any) -> None:
    if (list if issubclass(type(value), list) else deque).__len__(value) > COPIED_ITEMS:
        return
    items = items_of(value)
    if type(part) is not slice:
        part = slice(part, part + 1) if part >= 0 else slice(len(items) - 1, None)
    if items and site.ring and (both := _with_earlier(earlier := site.ring[-1], items, part)):
        site.ring[-1] = earlier._replace(part=both)
    else:
        note_items(site, items, part, removed=True)


def _with_earlier(earlier: Cut, items: list[Any], part: slice) -> slice | None:
    """`while len(history) > 10: history.pop(0)` is one cut. This gives all that it has removed so far."""
    if not earlier.removed or not is_plain(part) or not is_plain(earlier.part):
        return None
    before, now = range(len(earlier.whole))[earlier.part], range(len(items))[part]
    if len(earlier.whole) - len(before) != len(items):
        return None
    if part.stop is None:
        return part if now.stop == before.start and _is_copy(earlier.whole[0], items[0]) else None
    is_next = now.start == before.start and _is_copy(earlier.whole[-1], items[-1])
    return slice(now.start, before.stop + len(now)) if is_next else None


def _is_copy(held: Any, item: Any) -> bool:
    return held is item or (not is_record(type(item)) and held == _texts_of(item))


def looping(site: Site, items: Any) -> Any:
    """The hook of the `items` in a `for` that may break at a budget. It keeps the iterator, which knows its place."""
    if type(items) is list or type(items) is tuple:
        items = iter(items)
    if type(items) in ITERATORS or type(items) is enumerate:
        remember(_loops, (site, id(sys._getframe(1))), items, 16)
    return items


def breaking(site: Site, took_last: bool) -> None:
    _note_break(site, _loops.pop((site, id(sys._getframe(1))), None), took_last)


@guarded
def _note_break(site: Site, items: Any, took_last: bool) -> None:
    items = items.__reduce__()[1][0] if type(items) is enumerate else items
    state: Any = items.__reduce__() if type(items) in ITERATORS else ()
    if len(state) == 3 and type(whole := state[1][0]) in (list, tuple):
        is_forward = state[0] is iter
        kept = (state[2] if is_forward else len(whole) - state[2] - 1) - (not took_last)
        if kept:
            note_items(site, whole, slice(kept) if is_forward else slice(-kept, None))


def overwriting(site: Site, is_added_to: bool, new: Any, old: Any) -> Any:
    """The hook of the value in `notes = f"..."`, where nothing has read `notes`. If nothing adds to it either, what it
    held at first is a default, and no loss."""
    if type(new) is not str or type(old) is not str:
        return new
    if site.is_undone():
        return old + new
    if not site.is_busy:
        key = site, id(sys._getframe(1))
        gathered, latest = _gathered.pop(key, ("", ""))
        before = gathered + old[len(latest) :] if latest and old.startswith(latest) else old * is_added_to
        whole = before[-_MOST_GATHERED:] + new
        remember(_gathered, key, (whole, new), 16)
        if before and new:
            site.add(Cut(time_ns(), whole, slice(len(whole) - len(new), None), operation="overwrite"))
    return new


def beginning(site: Site, items: Any) -> Any:
    """The hook of the `items` in a `for` whose every round assigns over the last one's value.

    Of a stream, or of answers that were there before the loop, it is usual to keep only the last.
    """
    key = site, id(sys._getframe(1))
    _replaced.pop(key, None)
    if type(items) in _LISTED:
        remember(_replaced, key, (answered, deque(maxlen=_MOST_REPLACED)), 16)
    return items


def replacing(site: Site, new: Any) -> Any:
    """The hook of that value. With it undone, texts and lists are joined.

    Only a value that came with an answer, or a list that is yet to be filled, is kept alive.
    """
    key = site, id(sys._getframe(1))
    before, values = _replaced.get(key, (0, None))
    if values is None or type(value := as_plain(new)) not in (str, dict, list):
        return new
    _replaced[key] = answered, values
    if (answered > before or (type(value) is list and not value)) and _are_data(value):
        if site.undone and values and type(values[-1]) is type(value) is not dict and site.is_undone():
            new = value = values[-1] + ("\n\n" if type(value) is str else []) + value
        values.append(value)
    return new


def ending(site: Site, _: None) -> None:
    values = _replaced.pop((site, id(sys._getframe(1))), (0, ()))[1]
    if answered and len(values) > 1 and not site.is_busy and not site.undone:
        _note_pick(site, list(values), -1)


def leaving(site: Site, items: Any) -> Any:
    """The hook of the `items` in a `for` that returns in its first round."""
    if not site.is_undone() and not site.is_busy and type(items) in (list, tuple):
        note_slice(site, items, slice(1))
    return items


def getting(site: Site, *call: Any) -> tuple[Any, ...]:
    """The hook of `mapping.get(key, default)`, which is given the method and its arguments."""
    key, kind = call[1], type(call[0])
    if type(key) is not str or key in found_keys or (kind is not BuiltinMethodType and kind is not MethodType):
        return call
    if issubclass(type(mapping := call[0].__self__), dict):
        if dict.__contains__(mapping, key):
            if len(found_keys) < 50 * REMEMBERED:
                found_keys.add(key)
        elif not site.is_busy and dict.__len__(mapping) <= 200:
            default = call[2] if len(call) > 2 else None
            if answered or (type(default) is str and not default) or _is_graph_state(mapping):
                _note_missing(site, mapping, key, default)
    return call


@guarded
def _note_missing(site: Site, mapping: Any, key: str, default: object) -> None:
    # A model's API leaves out the fields that are empty. Code that wants one of those reads "content" too.
    is_for_content = key.startswith("content") and key != "content" and "content" not in site.strings
    if (dict.__contains__(mapping, "role") and not is_for_content) or dict.__contains__(mapping, "choices"):
        return
    fields = {name: value if is_record(type(value)) else None for name, value in list(dict.items(mapping))}
    default = default if type(default) in _DATA else f"<{type(default).__name__}>"
    unit = "state" if _is_graph_state(mapping) else None
    note_asker()
    site.add(Cut(time_ns(), fields, default, operation="missing_key", key=key, unit=unit, worker=_trace() or 0))


def _trace() -> int | None:
    from handoff_trace.record.scope import active

    return scope.trace.id if (scope := active.get()) and scope.kind != "run" else None


def _is_graph_state(mapping: object) -> bool:
    """A graph's node is given a dict of ours, which notes what it reads. Only its metaclass gives it away."""
    return type(type(mapping)).__module__.startswith("handoff_trace.")


def filling(site: Site, name: str, value: Any) -> Any:
    """The hook of each argument in `template.format(name=value)`."""
    _hold_argument(site, id(sys._getframe(1)), name, value, "unused_argument")
    return value


def filling_from(site: Site, values: Any) -> Any:
    """The hook of the mapping in `template.format(**values)`, which may well hold more than this template needs."""
    if answered and issubclass(type(values), dict) and dict.__len__(values) <= _MOST_ARGUMENTS // 2:
        for name, value in list(dict.items(values)):
            if type(name) is str:
                _hold_argument(site, id(sys._getframe(1)), name, value, "unread_variable")
    return values


def invoking(site: Site, *call: Any) -> tuple[Any, ...]:
    """The hook of `chain.invoke({"name": value})`, which is given the method and its arguments."""
    if type(call[0]) is MethodType and not site.is_busy:
        _note_unplaced(site, call[0].__self__, call[1])
    return call


@guarded
def _note_unplaced(site: Site, chain: object, given: dict[Any, Any]) -> None:
    for wording, places in filter(None, (read(chain) for read in template_readers)):
        for name, value in given.items():
            if name in places:
                used_arguments.add((site, name))
            elif type(name) is str and _are_data(value) and (value := as_plain(value)):
                site.add(Cut(time_ns(), value, wording, operation="unused_argument", key=name))


def _hold_argument(site: Site, frame: int, name: str, value: Any, operation: Operation) -> None:
    value = as_plain(value)
    if type(value) in (str, list, dict) and value and not site.is_busy and (site, name) not in used_arguments:
        remember(_arguments, (site, frame, name), (value, operation), _MOST_ARGUMENTS)


def ignoring(site: Site, names: dict[str, bool], text: Any, *values: Any) -> Any:
    """The hook of an f-string, beside variables that nothing reads."""
    for (name, is_chosen), value in zip(names.items(), map(as_plain, values), strict=True) if not site.is_busy else ():
        if (is_chosen or answered) and _are_data(value) and value:
            operation: Operation = "unused_argument" if is_chosen else "unread_variable"
            site.add(Cut(time_ns(), value, text, operation=operation, key=name))
    return text


def _are_data(value: Any) -> bool:
    """A text, or a list or dict of records. To hold a list of other things would keep them alive."""
    items = list(value.values()) if type(value) is dict else value
    return are_records(items) if type(items) is list else issubclass(type(items), str)


def filled(site: Site, result: Any) -> Any:
    if _arguments:
        _note_arguments(site, id(sys._getframe(1)), result)
    return result


@guarded
def _note_arguments(site: Site, frame: int, result: Any) -> None:
    """Whether a structure shows in the result is left until a prompt holds that."""
    for key in [key for key in list(_arguments) if key[:2] == (site, frame)]:
        value, operation = _arguments.pop(key, ("", "unused_argument"))
        if type(value) is str and type(result) is str and value.strip()[:_START] in result:
            used_arguments.update([(site, key[2])] if len(value) >= _START else ())
        elif is_record(type(result)) and _are_data(value):
            site.add(Cut(time_ns(), value, result, operation=operation, key=key[2]))


def ranking(value: Any) -> Any:
    """The hook of a list that has just been sorted."""
    if type(value) is list and value:
        remember(_rankings, (len(value), id(value[0]), id(value[-1])), None, REMEMBERED)
    return value


def taking(value: Any) -> Any:
    """The hook of the value in `tokenizer.encode(value)` and `len(value) > most`."""
    if type(value) is list or issubclass(type(value), str):
        _in_hand[get_ident()] = as_plain(value)
    return value


def comparing(site: Site, most: Any) -> Any:
    value = _in_hand.pop(get_ident(), None)
    if value and type(most) is int and len(value) <= most and not site.is_busy:
        note_slice(site, value, slice(most))
    return most


def splitting(*call: Any) -> tuple[Any, ...]:
    """The hook of `text.split(marker)` and its kind, which is given the method and its arguments."""
    if type(call[0]) is BuiltinMethodType or call[0] is re.split:
        _in_hand[get_ident()] = call
    return call


def split(pieces: Any) -> Any:
    if type(call := _in_hand.pop(get_ident(), None)) is not tuple:
        return pieces
    text, marker = call[0].__self__ if call[0] is not re.split else None, call[1] if len(call) > 1 else None
    if text is None or type(text) is re.Pattern:
        marker, text = (text, marker) if text else (marker, call[2] if len(call) > 2 else None)
        marker = marker.pattern if type(marker) is re.Pattern else marker
    elif type(marker) is not str:
        marker = "\n" if call[0].__name__ == "splitlines" else " "
    if issubclass(type(text), str):
        remember(origins, id(pieces), (pieces, str.__str__(text), marker if type(marker) is str else None), 16)
    return pieces


def encoded(tokens: Any) -> Any:
    text = _in_hand.pop(get_ident(), None)
    if type(tokens) is list and type(text) is str:
        remember(origins, id(tokens), (tokens, text, None), 16)
    return tokens


def decoded(text: Any) -> Any:
    """The hook of what `tokenizer.decode(tokens)` returns, which tells how much text a slice of tokens kept."""
    if type(text) is str and (waiting := _decoding.pop(get_ident(), None)):
        sliced, cut = waiting
        if is_plain(cut.part):
            kept = text.strip("\ufffd")
            start = cut.whole.find(kept) if not cut.part.start else cut.whole.rfind(kept)
            if start < 0:
                # The tokenizer changed its case or its spaces.
                start = 0 if not cut.part.start else max(len(cut.whole) - len(kept), 0)
            limit = limit_of(cut.part)
            part = ALL if limit is not None and cut.length <= limit else slice(start, start + len(kept))  # type: ignore[operator]
            sliced.add(cut._replace(part=part, limit=limit))
    return text


def are_records(items: list[Any]) -> bool:
    return all(map(is_record, set(map(type, items))))


# The functions that watched code has defined, by name, and the names that a model is waiting on.
functions: dict[str, "weakref.WeakKeyDictionary[Any, None]"] = {}
wanted: dict[str, Callable[[Any], object]] = {}


def defining(function: Any) -> Any:
    """The innermost decorator of every function."""
    name = function.__name__
    (functions.get(name) or functions.setdefault(name, weakref.WeakKeyDictionary()))[function] = None
    if take := wanted.get(name):
        take(function)
    return function
