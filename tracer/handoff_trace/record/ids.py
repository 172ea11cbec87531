"""Trace and span ids."""

import os
import random
from typing import NamedTuple

# Private: drawing on the `random` module would shift a seeded program's numbers.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class SpanIds(NamedTuple):
    trace_id: int
    span_id: int


def new_span_id() -> int:
    return _random.getrandbits(64) or 1


def new_trace_id() -> int:
    return _random.getrandbits(128) or 1


def new_ids() -> SpanIds:
    return SpanIds(new_trace_id(), new_span_id())


def new_run_id() -> str:
    return os.urandom(6).hex()
