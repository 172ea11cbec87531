"""What a store holds, as text to compare: a paragraph for each trace, and a line for each span or use of state."""

import json
import linecache
import re

from handoff_trace.dialects import read_trace
from handoff_trace.model.trace import Call, Step, Tool
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED
from tests.record.reading import spans


def traces(store):
    grouped = {}
    for span in spans(store):
        if span.attributes.get(keys.KIND) != "run":
            grouped.setdefault(span.trace_id, []).append(span)
    return [read_trace(each) for each in grouped.values()]


def outline(store):
    return "\n\n".join(sorted("\n".join(_trace(trace)) for trace in traces(store))) + "\n"


def _trace(trace):
    if trace.conversation and not re.fullmatch(r"[0-9a-f-]{36}", trace.conversation):
        yield f"conversation {trace.conversation}"
    for root in trace.roots:
        yield from _lines(trace, root, "")


def _lines(trace, node, indent):
    yield indent + " ".join(filter(None, _words(node)))
    for access in node.accesses:
        yield f"{indent}  {access.action} {access.key} {_value(access.value) or 'missing'} {_code(access.source)}"
    children = trace.children(node)
    # Work that overlaps starts in no fixed order.
    for run in _overlapping(children):
        for lines in sorted(list(_lines(trace, child, indent + "  ")) for child in run):
            yield from lines


def _overlapping(nodes):
    runs = []
    for node in nodes:
        if runs and isinstance(node, Tool) and isinstance(runs[-1][-1], Tool):
            runs[-1].append(node)
        else:
            runs.append([node])
    return runs


def _words(node):
    if isinstance(node, Call):
        return ["call"]
    if not isinstance(node, Step | Tool):
        return ["other", node.name]
    is_tool = isinstance(node, Tool)
    return [
        ("retriever" if node.is_retriever else "tool") if is_tool else node.role or "step",
        node.name + ("#" if is_tool and node.call_id else ""),
        not is_tool and node.handed_from and f"from {node.handed_from}",
        _value(node.input),
        _value(node.output) and f"-> {_value(node.output)}",
        node.status != "ok" and node.status,
        *node.span.attributes.get(keys.STEP_SETTINGS, ()),
        _code(node.source),
    ]


def _value(value):
    text = "" if value is UNRECORDED else json.dumps(value)
    return text if len(text) < 130 else f"{text[:40]}..."


def _code(source):
    """The start of the line's code, which does not change when the program's lines move."""
    if not source:
        return ""
    path, _, line = source.rpartition(":")
    return f"@ {linecache.getline(path, int(line)).strip()[:30].strip()}"
