"""A tour is one unmodified program that uses a framework in many ways. It prints every request that it made."""

import asyncio
import inspect
import json
import os
import re
import sys

import offline  # noqa: F401
from scripted import serve

os.environ.pop("PYTEST_CURRENT_TEST", None)
_replies = []
server = serve(lambda request: _replies[0](request) if callable(_replies[0]) else _replies.pop(0))
_stops = []


def stop(*replies):
    """Marks one use of the framework, with the model's replies in order, or one function that gives them."""
    return lambda function: _stops.append((function, replies))


def take():
    results = []
    for function, replies in _stops:
        _replies[:] = replies
        result = function()
        results.append(repr(asyncio.run(result) if inspect.iscoroutine(result) else result))
    sent = sorted(json.dumps(each) for each in zip(server.requests, server.headers))
    # The port and random ids differ from run to run.
    report = re.sub(
        r"127\.0\.0\.1:\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(msg|resp|fc)_\d+", "_", "\n".join(results + sent)
    )
    with open(sys.argv[1], "w") as file:  # noqa: PTH123
        file.write(report)
