"""Graphs and states that several tests share."""

import operator
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel

from tests.integrations.langgraph.programs import (
    wire,
)

Added = Annotated[list, operator.add]


class Order(BaseModel):
    verdict: str = ""
    plan: str = ""
    notes: list[str] = []
    out: str = ""


@dataclass
class Ticket:
    verdict: str = ""
    plan: str = ""
    notes: list[str] = field(default_factory=list)
    out: str = ""


def fanned_out(state, first, send, worker, **after):
    builder = wire(state, {"first": first}).add_node("worker", worker).add_conditional_edges("first", send)
    for name, node in after.items():
        builder.add_node(name, node).add_edge("worker", name)
    return builder.compile()


def deep_merge(old, new):
    return old | {k: deep_merge(old[k], v) if isinstance(old.get(k), dict) else v for k, v in new.items()}
