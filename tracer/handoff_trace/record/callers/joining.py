"""Telling the branches of one job from independent jobs that run side by side.

    reviews = await asyncio.gather(*map(review, roles))
    print(decide(reviews))

A trace is chosen at a branch's first call, before anything shows what its reply is for. So this is read from the code
that handed the work out: if that goes on to call a model, and not once for each item, it joins the branches.
"""

import dis
import functools
from types import CodeType

from handoff_trace.record.callers.actors import leading_to, names_in
from handoff_trace.record.callers.stack import CallerFrame, giver, owners_of, web_request


def joiner_of(every: list[CallerFrame], own: list[CallerFrame]) -> object:
    """What runs the code that will join this call's branch with others, or None. `own` are the user's frames."""
    job = [each.frame.f_code for each in own if each.owner is own[0].owner]
    waiting = [(each.frame.f_code, each.frame.f_lasti) for each in own[len(job) :]]
    given_by = giver(every[every.index(own[-1]) + 1 :])
    if web_request.get() or not (waiting or given_by):
        return None
    # The branches may use a client's `ainvoke`, and the join its `invoke`.
    inside = {each.frame.f_code.co_name.removeprefix("a") for each in every[: every.index(own[0])]}
    client = inside.intersection(name.removeprefix("a") for name in names_in(job[0]))
    asking = leading_to({job[0].co_name, *client, *(f"a{name}" for name in client)})
    # To run the same job again, on other inputs, is not to join it.
    asking -= {code.co_name for code in job[1:]}
    if given_by and any(asking & _called_after(*place) for place in given_by.places):
        return given_by.owner()
    joins = [at for at, place in enumerate(waiting, len(job)) if asking & _called_after(*place)]
    return owners_of(own[joins[-1] :])[0] if joins else None


@functools.lru_cache(maxsize=1024)
def _called_after(code: CodeType, offset: int) -> frozenset[str]:
    """The names that a function calls after that instruction, outside the `for` loops that begin later."""
    every = list(dis.get_instructions(code))
    loops = [range(each.offset, each.argval) for each in every if each.opname == "FOR_ITER" and each.offset > offset]
    later = (each for each in every if each.offset > offset and not any(each.offset in loop for loop in loops))
    calls = {_start(each) for each in later if each.opname.startswith("CALL")}
    loads = (each for each in every if each.opname.startswith("LOAD_") and each.opcode not in dis.hasconst)
    return frozenset(each.argval for each in loads if type(each.argval) is str and _start(each) in calls)


def _start(instruction: dis.Instruction) -> object:
    """A call starts in the source where the name that it calls does."""
    return instruction.positions and (instruction.positions.lineno, instruction.positions.col_offset)
