"""Invented transcripts, and what the store makes of them."""

import json
from pathlib import Path

from handoff_trace.otlp.importing import import_sources
from handoff_trace.results.reader import Results
from handoff_trace.results.usage import Usage

SAMPLES = Path(__file__).parent / "samples"


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def imported(store, *paths):
    """The analysis of each trace in the store, once the paths are imported."""
    assert import_sources(store, list(map(str, paths))).problems == ()
    results = Results(store)
    return [analysis for run in results.runs() for analysis in results.analyses(run)]


def usage(analyses):
    return Usage.of([call for analysis in analyses for call in analysis.trace.calls])


def prompt(call):
    return [(message.role, message.text) for message in call.messages]


def unseen(analysis):
    return " ".join(phrase for node in analysis.trace.nodes for phrase in node.unseen)


class Claude:
    """The rows of one of Claude Code's files. `common` are fields of every row."""

    def __init__(self, name="s", second=0, **common):
        self.rows, self.last, self._name, self._second = [], None, name, second
        self._common = {"sessionId": "s"} | common

    def row(self, kind, **fields):
        uuid, second = f"{self._name}-{len(self.rows)}", self._second + len(self.rows)
        time = f"2026-03-02T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}Z"
        self.rows.append(
            {"parentUuid": self.last, "type": kind, "uuid": uuid, "timestamp": time} | self._common | fields
        )
        self.last = uuid
        return self

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def reply(self, content):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        tokens = {
            "input_tokens": 5,
            "cache_creation_input_tokens": 15,
            "cache_read_input_tokens": 80,
            "output_tokens": 10,
        }
        message = {"id": f"msg_{self._name}{len(self.rows)}", "model": "scripted", "content": blocks, "usage": tokens}
        return self.row("assistant", message=message)

    def call(self, call_id, name="Bash", **arguments):
        return self.reply([{"type": "tool_use", "id": call_id, "name": name, "input": arguments}])

    def result(self, call_id, text, **details):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": text}], toolUseResult=details)

    def compact(self, summary, **metadata):
        self.row("system", subtype="compact_boundary", parentUuid=None, compactMetadata=metadata)
        return self.user(summary, isCompactSummary=True)
