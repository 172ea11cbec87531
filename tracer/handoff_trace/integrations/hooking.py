"""Standing in for a framework's methods, without changing what they take, give or raise."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch, async_relaying, relaying
from handoff_trace.record.scope import current

# A call's arguments by name, with those of **kwargs among them and also under "**". Defaults are left out.
Given = dict[str, Any]
Method = Callable[..., Any]
# Makes the stand-in for a method.
Hook = Callable[[Method], Method]
_MARK = "_handoff_trace_watched"


def hook(owner: Any, name: str, begin: Callable[[Given], Watch | None]) -> None:
    """Follow each call of a class's method or a module's function, of any of Python's four sorts:

        hook(Agent, "run", lambda given: start_step("acme", given["self"].name, "agent", input=given["task"]))

    `begin` is called only while something is recording, and may return None to leave a call alone.
    """
    original = getattr(owner, name)
    setattr(owner, name, following(original, begin))


def following(original: Method, begin: Callable[[Given], Watch | None]) -> Method:
    signature = functools.cache(lambda: inspect.signature(original))

    @functools.wraps(begin)
    def start(*args: Any, **kwargs: Any) -> Watch | None:
        return begin(given) if (given := by_name(signature(), args, kwargs)) is not None else None

    return functools.wraps(original)(followed_by(start)(original))


def followed_by(begin: Callable[..., Watch | None]) -> Hook:
    """`begin` gets the arguments as they were passed, which suits a method whose overrides name them differently."""
    start = guarded(begin)

    def watch(*args: Any, **kwargs: Any) -> Watch:
        return (current() and start(*args, **kwargs)) or Watch(None)

    def stand_in(original: Method) -> Method:
        def plain(*args: Any, **kwargs: Any) -> Any:
            call = watch(*args, **kwargs)
            return call.run(call.skip.give) if call.skip else call.run(original, *args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            call = watch(*args, **kwargs)
            return call.run(call.skip.give) if call.skip else await call.run_async(original, *args, **kwargs)

        if inspect.isgeneratorfunction(original):
            return relaying(original, watch)
        if inspect.isasyncgenfunction(original):
            return async_relaying(original, watch)
        return coroutine if inspect.iscoroutinefunction(original) else plain

    return stand_in


def patch(owner: object, name: str, stand_in: Hook) -> None:
    """Put `stand_in(method)` in the place of a method or a function, once."""
    method = inspect.getattr_static(owner, name)
    if inspect.isfunction(method) and not hasattr(method, _MARK):
        wrapper = functools.wraps(method)(stand_in(method))
        setattr(wrapper, _MARK, True)
        setattr(owner, name, wrapper)


def by_name(signature: inspect.Signature, args: tuple[Any, ...], kwargs: Given) -> Given | None:
    """None if the arguments do not fit, which the function itself is about to say."""
    try:
        given = dict(signature.bind(*args, **kwargs).arguments)
    except TypeError:
        return None
    rest = next((each.name for each in signature.parameters.values() if each.kind is each.VAR_KEYWORD), "")
    extra = given.pop(rest, {})
    return given | {name: value for name, value in extra.items() if name not in given} | {"**": extra}


def hook_overrides(base: type, names: tuple[str, ...], begin: Callable[[Given], Watch | None]) -> None:
    """Hook these methods wherever the class or a subclass defines them, now or later."""

    def visit(cls: type) -> None:
        for name in names:
            if name in vars(cls) and not isinstance(vars(cls)[name], staticmethod | classmethod | None):
                hook(cls, name, begin)

    _for_each_subclass(base, visit)


def patch_subclasses(base: type, hooks: Mapping[str, Hook]) -> None:
    """Patch what each subclass, present or future, has in place of the base's methods.

    The base's own stay as they are: LangChain compares with them to see what a subclass can do.
    """

    def visit(cls: type) -> None:
        for name, stand_in in hooks.items():
            if inspect.getattr_static(cls, name) is not vars(base)[name]:
                patch(cls, name, stand_in)

    _for_each_subclass(base, visit)


def _for_each_subclass(base: type, visit: Callable[[type], object]) -> None:
    """Call `visit` once with the class and with each of its subclasses, those yet to be defined too."""
    own = vars(base).get("__init_subclass__")

    def on_subclass(cls: type, /, **kwargs: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**kwargs)  # type: ignore[arg-type]
        guarded(visit)(cls)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[method-assign, assignment]
    classes: list[Any] = [base]
    for cls in classes:
        visit(cls)
        classes += [each for each in cls.__subclasses__() if each not in classes]


def kinds_of(value: object) -> set[str]:
    """The names of its class and of that one's bases, by which it is known without importing its framework."""
    return {base.__name__ for base in type(value).__mro__}
