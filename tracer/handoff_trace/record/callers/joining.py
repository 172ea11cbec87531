"""Telling the branches of one job from independent jobs that run side by side.

    reviews = await asyncio.gather(*map(review, roles))
    print(decide(reviews))

A trace is chosen as a branch begins, before anything shows what its reply is for. So this is read from the code that
handed the work out: if that keeps the results and goes on to call a model, not once for each, it joins the branches.
"""

import dis
import functools
import inspect
from collections.abc import Collection
from types import CodeType

from handoff_trace.record.callers.actors import catch_up, leads_to, names_in
from handoff_trace.record.callers.stack import (
    CallerFrame,
    Giver,
    Stand,
    giver,
    other_tasks,
    owners_of,
    users_among,
    web_request,
)

# Python's own steps in an `await`, before its result is used or thrown away.
_AWAITING = frozenset({"YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT", "END_SEND"})
_ON_EXIT = 2


def joiner_of(every: list[CallerFrame], methods: Collection[str] = (), *, is_batch: bool = False) -> object:
    """What runs the code that will join this branch with others, or None. `every` has the libraries' frames too.

    `methods` ask a model, beside those on the stack. In a batch it is a library that makes the branches.
    """
    own, given_by = users_among(every), giver()
    job = [each.frame.f_code for each in own if each.owner is every[0].owner and not is_batch]
    waiting = [Stand.of(each.frame) for each in own[len(job) :]]
    # A task that nothing is seen to await has only the code that started its event loop behind it.
    if waiting and not is_batch and not waiting[0].code.co_flags & inspect.CO_COROUTINE:
        waiting, given_by = [], _starter_of(job[-1]) if job else None
    stands = waiting or (given_by.stands if given_by else [])
    if not stands or web_request.get():
        return None
    catch_up([each.frame for each in own])
    inside = {_plain(each.frame.f_code.co_name) for each in (every[: every.index(own[0])] if own else every)}
    client = inside.intersection(map(_plain, names_in(job[0] if job else stands[0].code))).union(methods)
    asking = {form for name in client for form in (name, f"a{name}", f"{name}_sync", f"{name}_async")}
    asking |= {code.co_name for code in job[:1]}
    outermost = [code for code in job[1:] if code.co_name.isidentifier()][-1:]
    for at, stand in enumerate(stands):
        if _drops_the_result(stand.code, stand.offset):
            break
        # To run the same job again, on other inputs, is not to join it.
        again = {code.co_name for code in (*outermost, *(each.code for each in stands[:at]))}
        called = _called_after(stand.code, stand.offset) - again
        if leads_to(called, stand.names, frozenset(asking)):
            return owners_of(own[len(job) + at :])[0] if waiting else given_by and given_by.owner()
    return None


def _starter_of(job: CodeType) -> Giver | None:
    """The waiting task whose function names or defines this one's, as around `as_completed` or `create_task`."""
    waiting = ((each, each.stands[0].code) for each in other_tasks())
    return next((each for each, code in waiting if job.co_name in names_in(code) or job in code.co_consts), None)


def _plain(method: str) -> str:
    """The branches may use a client's `ainvoke`, and the join its `invoke`."""
    return method.removeprefix("a").removesuffix("_sync").removesuffix("_async")


@functools.lru_cache(maxsize=1024)
def _called_after(code: CodeType, offset: int) -> frozenset[str]:
    """The names that a function calls after that instruction, outside the `for` loops that begin later."""
    every = list(dis.get_instructions(code))
    loops = [range(each.offset, each.argval) for each in every if each.opname == "FOR_ITER" and each.offset > offset]
    later = (each for each in every if each.offset > offset and not any(each.offset in loop for loop in loops))
    loads = [each for each in every if each.opname.startswith("LOAD_") and each.opcode not in dis.hasconst]
    calls = {_start(each) for each in later if each.opname.startswith("CALL")}
    # `asyncio.run` is no agent's `run`.
    calls -= {_start(each) for each in loads if each.argval in ("asyncio", "subprocess")}
    return frozenset(each.argval for each in loads if type(each.argval) is str and _start(each) in calls)


@functools.lru_cache(maxsize=1024)
def _drops_the_result(code: CodeType, offset: int) -> bool:
    """As in `first_demo(); second_demo()`, where what follows has nothing to join."""
    every = list(dis.get_instructions(code))
    before = [each for each in every if each.offset <= offset][-4:]
    # A task group is waited for at the end of its `async with`, and its tasks keep their results.
    if any(each.opname == "GET_AWAITABLE" and each.arg == _ON_EXIT for each in before):
        return False
    later = (each.opname for each in every if each.offset > offset)
    return next((name for name in later if name not in _AWAITING), None) == "POP_TOP"


def _start(instruction: dis.Instruction) -> object:
    """A call starts in the source where the name that it calls does."""
    return instruction.positions and (instruction.positions.lineno, instruction.positions.col_offset)
