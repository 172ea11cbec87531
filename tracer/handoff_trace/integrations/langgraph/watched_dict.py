"""A dict that passes for a plain one, and notes the keys that it is asked for."""

from collections.abc import Callable
from typing import Any


class Reads:
    __slots__ = ("asked", "open", "own", "unknown")

    def __init__(self) -> None:
        # In order of asking, present or not.
        self.asked: dict[str, None] = {}
        # Assigned by the function itself, so reading them back says nothing of what it was given.
        self.own: set[object] = set()
        # The state was unpacked, copied or serialised, so any key may have been read.
        self.unknown = False
        self.open = True

    def ask(self, key: object) -> None:
        if self.open and isinstance(key, str) and key not in self.own:
            self.asked[str.__str__(key)] = None

    def everything(self) -> None:
        self.unknown |= self.open


class _PassesForDict(type):
    """Makes `type(state) == dict` hold, and with it the tables by type in yaml, copy and their like."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is dict

    def __ne__(cls, other: object) -> bool:
        return not cls == other

    def __hash__(cls) -> int:
        return hash(dict)

    def __getattribute__(cls, name: str) -> Any:
        # pprint and its like know a dict by `type(value).__repr__`.
        return dict.__repr__ if name == "__repr__" else super().__getattribute__(name)


class WatchedDict(dict[Any, Any], metaclass=_PassesForDict):
    """Every operation goes to the real dict. Its own items are a mirror, for C code that reads them directly."""

    __slots__ = ("_reads", "_real")
    _reads: Reads
    _real: dict[Any, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # `type(state)(...)` makes a plain dict.
        return dict(*args, **kwargs)

    @classmethod
    def around(cls, real: dict[Any, Any], reads: Reads) -> "WatchedDict":
        watched = dict.__new__(cls)
        dict.update(watched, real)
        watched._real, watched._reads = real, reads
        return watched

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return dict

    def __getitem__(self, key: Any) -> Any:
        # Unpacking fetches every key in turn, and that is not asking for one.
        if not self._reads.unknown or key not in self._real:
            self._reads.ask(key)
        return self._real[key]

    def get(self, key: Any, default: Any = None, /) -> Any:
        self._reads.ask(key)
        return self._real.get(key, default)

    def __contains__(self, key: Any) -> bool:
        self._reads.ask(key)
        return key in self._real

    def __setitem__(self, key: Any, value: Any) -> None:
        self._real[key] = value
        dict.__setitem__(self, key, value)
        self._reads.own.add(key)

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        self.update(other)
        return self

    def __reduce_ex__(self, protocol: object) -> Any:
        self._reads.everything()
        return dict, (self._real,)

    def __sizeof__(self) -> int:
        return self._real.__sizeof__()

    def __dir__(self) -> list[str]:
        return dir(self._real)

    def __ror__(self, other: Any) -> Any:
        self._reads.everything()
        return other | self._real


def unwatched(value: Any) -> Any:
    return value._real if type(value) is WatchedDict else value


def _whole(name: str) -> Callable[..., Any]:
    def method(self: WatchedDict, *args: Any) -> Any:
        self._reads.everything()
        return getattr(self._real, name)(*map(unwatched, args))

    return method


def _changing(name: str, asks: bool) -> Callable[..., Any]:
    def method(self: WatchedDict, /, *args: Any, **kwargs: Any) -> Any:
        if asks and args:
            self._reads.ask(args[0])
        before = self._real.copy()
        try:
            return getattr(self._real, name)(*args, **kwargs)
        finally:
            self._reads.own.update(k for k, v in self._real.items() if k not in before or before[k] is not v)
            dict.clear(self)
            dict.update(self, self._real)

    return method


for _name in ("keys", "values", "items", "copy", "__iter__", "__reversed__", "__or__", "__eq__", "__ne__", "__repr__"):
    setattr(WatchedDict, _name, _whole(_name))
for _name in ("update", "clear", "popitem", "__delitem__", "pop", "setdefault"):
    setattr(WatchedDict, _name, _changing(_name, asks=_name in ("pop", "setdefault")))
WatchedDict.__name__ = WatchedDict.__qualname__ = "dict"
WatchedDict.__module__ = "builtins"
