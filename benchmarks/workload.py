"""Seeded spans for the benchmarks, as OTLP/JSON."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from handoff_trace.spans import keys

_START = 1_750_000_000 * 10**9
_MILLISECOND = 10**6


class Prose:
    """Words drawn from Python's reference manual at their own frequencies, with numbers and ids among them.

    Random word order makes it compress worse than real prose does. It repeats only after 16 MB, which is further back
    than any compressor here looks.
    """

    def __init__(self) -> None:
        chance = random.Random(0)
        words = " ".join(topics.values()).split()
        words += [f"{chance.getrandbits(32):08x}" for _ in range(len(words) // 100)]
        words += [str(chance.randrange(10**5)) for _ in range(len(words) // 50)]
        self._text = "\n".join(" ".join(chance.choices(words, k=60)) for _ in range(44_000))
        self._place = 0

    def take(self, characters: int) -> str:
        start = self._place if self._place + characters <= len(self._text) else 0
        self._place = start + characters
        return self._text[start : self._place]


class Workload:
    def __init__(self) -> None:
        self._prose, self._chance = Prose(), random.Random(0)
        self._now = _START

    def foreign_requests(self, spans: int) -> Iterator[dict[str, Any]]:
        """OpenInference spans, which both tools understand, 500 a request. Each has 2,000 characters of its own."""
        for _ in range(spans // 500):
            yield _request([span for _ in range(100) for span in self._foreign_trace()])

    def own_requests(self, spans: int) -> Iterator[dict[str, Any]]:
        """One run of a planner and an executor, with five spans a trace. One plan in ten is cut."""
        for first in range(0, spans // 5, 100):
            yield _request([span for task in range(first, first + 100) for span in self._own_trace(task)])

    def _foreign_trace(self) -> list[dict[str, Any]]:
        def attributes(kind: str) -> dict[str, Any]:
            usage = {"llm.model_name": "model", "llm.token_count.prompt": 300, "llm.token_count.completion": 200}
            payloads = {"input.value": self._prose.take(1200), "output.value": self._prose.take(800)}
            return {"openinference.span.kind": kind, **payloads, **(usage if kind == "LLM" else {})}

        spans = [self._span("agent", None, attributes("AGENT"), 50)]
        for name in ("planner", "executor"):
            spans.append(self._span(name, spans[0], attributes("CHAIN"), 5))
            spans.append(self._span("chat", spans[-1], attributes("LLM"), 2))
        return spans

    def _own_trace(self, task: int) -> list[dict[str, Any]]:
        def span(kind: str, name: str, parent: Any, attributes: dict[str, Any], lasts: int = 1) -> dict[str, Any]:
            return self._span(name, parent, {keys.KIND: kind, keys.RUN_ID: "benchmark", **attributes}, lasts)

        def messages(role: str, text: str) -> str:
            return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

        report, plan, answer = self._prose.take(800), self._prose.take(500), self._prose.take(200)
        seen = plan if task % 10 else plan[:60]
        root = span("task", f"task-{task}", None, {keys.TASK_ID: f"task-{task}", keys.INPUT: report}, 20)
        planner = span("step", "planner", root, {keys.INPUT: report, keys.OUTPUT: plan})
        ends = {keys.PRODUCERS: ["planner"], keys.CONSUMER: "executor", keys.KEY: "plan"}
        handoff = span("handoff", "handoff", root, ends | {keys.PRODUCED: plan, keys.SEEN: seen})
        executor = span("step", "executor", root, {keys.INPUT: seen, keys.OUTPUT: answer}, 5)
        call = {keys.INPUT_MESSAGES: messages("user", seen), keys.OUTPUT_MESSAGES: messages("assistant", answer)}
        usage = {keys.REQUEST_MODEL: "model", keys.INPUT_TOKENS: 130, keys.OUTPUT_TOKENS: 50}
        return [root, planner, handoff, executor, span("llm", "chat", executor, call | usage)]

    def _span(self, name: str, parent: Any, attributes: dict[str, Any], lasts: int) -> dict[str, Any]:
        self._now += 2 * _MILLISECOND + self._chance.randrange(_MILLISECOND // 2)
        return {
            "traceId": parent["traceId"] if parent else self._chance.randbytes(16).hex(),
            "spanId": self._chance.randbytes(8).hex(),
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "kind": 1,
            "startTimeUnixNano": str(self._now),
            "endTimeUnixNano": str(self._now + lasts * _MILLISECOND + self._chance.randrange(_MILLISECOND // 2)),
            "attributes": _attributes(attributes),
        }


def write_spans(path: Path, spans: int) -> None:
    """One run of our own spans, as the OpenTelemetry Collector's file exporter writes them: one request a line."""
    with path.open("w") as file:
        file.writelines(json.dumps(request) + "\n" for request in Workload().own_requests(spans))


def _request(spans: list[dict[str, Any]]) -> dict[str, Any]:
    resource = {"attributes": _attributes({"service.name": "benchmark"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "benchmark"}, "spans": spans}]}]}


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_value, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
