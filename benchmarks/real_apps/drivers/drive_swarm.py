"""Swarm's airline example: three turns, in which the customer is handed from triage to the agent that cancels."""

import builtins
import sys

from kit import SRC, prose, serve, turn
from scripted import call

CALLS = {1: "transfer_to_flight_modification", 3: "transfer_to_flight_cancel", 5: "initiate_refund"}


def answer(request, text):
    _, number = key = turn("agent")
    return f"call {number}", call(CALLS[number]) if number in CALLS else prose(key, 5)


def main():
    serve(answer)
    sys.path.insert(0, str(SRC / "airline"))
    from configs.agents import triage_agent
    from swarm.repl import run_demo_loop

    typed = iter([prose(["request", n], 5) for n in range(3)])
    builtins.input = lambda _: next(typed)
    context = {name: prose(name, 3) for name in ("customer_context", "flight_context")}
    try:
        run_demo_loop(triage_agent, context_variables=context)
    except StopIteration:
        print("The customer has left.")
