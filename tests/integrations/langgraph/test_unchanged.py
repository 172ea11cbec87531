"""Generated graphs give the same results, exceptions and calls with tracing as without."""

import asyncio
import copy
import dataclasses
import json
import operator
import random
import re
from collections import Counter
from typing import Annotated, Any

import pydantic
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from tests.integrations.langgraph.programs import schema, trace

SEEDS = range(150)
KEYS = ("text", "count", "items", "table")
BLANK = {"text": str, "count": int, "items": list, "table": dict}
STYLES = ["write"] * 6 + ["extend", "unpack", "dump", "assign", "append", "whole", "none", "stray", "command"]
STYLES += ["raise", "flaky", "pause", "parent", "invalid"]


class Generator:
    """Builds the same graph from the same seed. `calls` counts every call of the user's code."""

    def __init__(self, seed):
        self.random, self.calls = random.Random(seed), Counter()
        self.is_async = self.random.random() < 0.3

    def graph(self, depth=0):
        draw = self.random
        keys = draw.sample(KEYS, draw.randint(2, 4))
        builder, previous = StateGraph(self.state(keys)), [START]
        for stage in range(draw.randint(1, 3)):
            names = [f"n{depth}{stage}{place}" for place in range(draw.choice([1, 1, 2, 3]))]
            for name in names:
                retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=ConnectionError)
                builder.add_node(name, self.node(name, depth, alone=len(names) == 1), retry_policy=retry)
            way = draw.choice(["edge", "edge", "router", "send"]) if len(previous) == 1 else "edge"
            if way == "edge":
                for name in names:
                    builder.add_edge(previous if len(previous) > 1 else previous[0], name)
            else:
                builder.add_conditional_edges(previous[0], self.router(way, names))
            previous = names
        if draw.random() < 0.2:
            back, limit = f"n{depth}00", draw.choice([2, 100])
            builder.add_conditional_edges(previous[0], lambda s: back if self.count("loop" + back) < limit else END)
        return builder.compile(None if depth or draw.random() < 0.5 else InMemorySaver())

    def count(self, name):
        self.calls[name] += 1
        return self.calls[name]

    def state(self, keys):
        def counted(old, new):
            self.count("reducer")
            return new

        def annotation(key):
            merge = operator.or_ if key == "table" else operator.add
            reducer = self.random.choice([None, merge, merge, counted, lambda old, new: old or new])
            return Annotated[BLANK[key], reducer] if reducer else BLANK[key]

        fields, form = {key: annotation(key) for key in keys}, self.random.choice(["dict", "dict", "class", "model"])
        if form == "class":
            spec = [(key, kind, dataclasses.field(default_factory=BLANK[key])) for key, kind in fields.items()]
            return dataclasses.make_dataclass("State", spec)
        if form == "model":
            return pydantic.create_model("State", **{key: (kind, BLANK[key]()) for key, kind in fields.items()})
        return schema(**fields)

    def router(self, way, names):
        assigns = self.random.random() < 0.3

        def route(state):
            self.count(f"router {names}")
            if assigns and isinstance(state, dict):
                state["text"] = "routed"
            return names if way == "router" else [Send(name, copy.deepcopy(state)) for name in names]

        return route

    def node(self, name, depth, alone):
        draw = self.random
        if depth < 2 and alone and draw.random() < 0.3:
            child = self.graph(depth + 1)
            return child if self.is_async or draw.random() < 0.5 else lambda state: child.invoke(fields(state))
        style, source, target = draw.choice(STYLES), draw.choice(KEYS), draw.choice(KEYS)
        # What parallel nodes do to shared objects, and which of them fails first, is a race even without tracing.
        if not alone and style in ("append", "raise", "parent", "invalid", "pause"):
            style = "write"

        def act(state: Any):
            return self.act(name, style, source, target, state, depth)

        async def act_async(state: Any):
            await asyncio.sleep(0)
            return act(state)

        function = act_async if self.is_async and draw.random() < 0.7 else act
        function.__annotations__ = {}
        return function

    def act(self, name, style, source, target, state, depth):
        calls, got = self.count(name), get(state, source)
        label = f"{name} saw {len(str(got))} in a {type(state).__name__}"
        update = {target: {"text": label, "count": len(str(got)), "items": [label], "table": {name: label}}[target]}
        match style:
            case "extend":
                return {"items": [*(get(state, "items") or ()), label]}
            case "unpack":
                return fields(state) | update
            case "dump":
                return {"text": json.dumps(fields(state))[:50]}
            case "assign" if isinstance(state, dict):
                state.update(update)
                return state if calls % 2 else None
            case "append" if isinstance(get(state, "items"), list):
                get(state, "items").append(label)
            case "whole":
                return state
            case "none":
                return None
            case "stray":
                return {"undeclared": label}
            case "command":
                return [Command(update=update), {"undeclared": label}]
            case "raise":
                raise LookupError(label)
            case "flaky" if calls == 1:
                raise ConnectionError
            case "pause":
                return {"text": interrupt(label)}
            case "parent" if depth:
                return Command(graph=Command.PARENT, update=update)
            case "invalid":
                return 7
        return update

    def run(self):
        graph, streamed = self.graph(), self.random.random() < 0.4
        config = {"recursion_limit": 9, "configurable": {"thread_id": "1"}}
        first = {"text": "start", "count": 1, "items": ["first"], "table": {"a": 1}}
        outcomes = []
        for given in [first, Command(resume="go on"), {"count": 2}] if graph.checkpointer else [first]:
            try:
                outcomes.append(self.call(graph, given, config, streamed))
            except Exception as error:
                outcomes.append(error)
                break
        # Task and interrupt ids differ from run to run.
        return re.sub(r"[0-9a-f-]{32,36}", "ID", repr(outcomes)), self.calls

    def call(self, graph, given, config, streamed):
        async def collect():
            return [repr(chunk) async for chunk in graph.astream(given, config, stream_mode="values")]

        if self.is_async:
            return repr(asyncio.run(collect() if streamed else graph.ainvoke(given, config)))
        if streamed:
            return [repr(chunk) for chunk in graph.stream(given, config, stream_mode="values")]
        return repr(graph.invoke(given, config))


def fields(state):
    return dict(state) if isinstance(state, dict) else dict(vars(state))


def get(state, key):
    return state.get(key) if isinstance(state, dict) else getattr(state, key, None)


@pytest.mark.parametrize("seed", SEEDS)
def test_tracing_changes_nothing(seed):
    untraced = Generator(seed).run()
    found = trace(Generator(seed).run)
    assert found.result == untraced
    assert found.steps
    for analysis in found.analyses:
        assert len({handoff.id for handoff in analysis.handoffs}) == len(analysis.handoffs)
        assert all(handoff.writes for handoff in analysis.handoffs)


def test_the_seeds_reach_results_pauses_and_each_sort_of_failure():
    outcomes = "".join(Generator(seed).run()[0] for seed in SEEDS)
    for sign in ("saw", "Interrupt(", "LookupError", "InvalidUpdateError", "GraphRecursionError"):
        assert sign in outcomes
