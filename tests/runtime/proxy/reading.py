"""Reading back what a program in another language recorded."""

import json

from handoff_trace.spans import keys
from tests.record.reading import spans

PLAN = (
    "Empty the benches and label every pot. Take out the glass panes from the roof downwards and stack them on straw. "
    "Do not dig near the hedge, because the gas main runs under it."
)
RULES = {
    "gas main": "Moved, and the digging kept clear of the hedge.",
    "Carry out": "Moved, with new footings dug along the hedge.",
    "Plan this job": PLAN,
}


def replies(store):
    """The text of each call's reply, or why it failed."""
    return [
        "".join(part["content"] for each in json.loads(said) for part in each["parts"])
        if (said := span.attributes.get(keys.OUTPUT_MESSAGES))
        else span.attributes.get("error.type")
        for span in spans(store, "llm")
    ]


def steps(store):
    """The names of each trace's steps."""
    traces = {}
    for span in spans(store, "step"):
        traces.setdefault(span.trace_id, []).append(span.name)
    return list(traces.values())


def losses(cli):
    return [each for each in json.loads(cli("check", "--json").stdout)["findings"] if each["severity"] == "loss"]
