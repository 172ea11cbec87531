"""Who answers a program's model calls and tool calls, and what it may do in the world.

A task is stopped at the first thing that it would do and may not. The program must still get on to its other tasks, so
from there it is given stand-ins: recorded answers that cost nothing, and on which nothing is graded.
"""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded, RequestRefused
from handoff_trace.providers.messages import choice, parts_of, text_part
from handoff_trace.record.callers.functions import FunctionStep
from handoff_trace.record.holding import rebuilt, rebuilt_error
from handoff_trace.record.intervention import Intervention, OpenSpan, Skip
from handoff_trace.record.scope import Scope, current
from handoff_trace.record.snapshot import snapshot
from handoff_trace.runtime.interventions.inputs import TaskInputs
from handoff_trace.runtime.interventions.instructions import Instructions, KnownTrace, ToolResult, digest
from handoff_trace.runtime.interventions.log import ExperimentLog, Happening
from handoff_trace.runtime.interventions.noise import MASK, Leaves, Noise, leaves, leaves_of, noise_between, renamed

T = TypeVar("T")
_UNKNOWN = KnownTrace(id="")
_STAND_IN: Any = "stand-in"
_STOPPED = "(The experiment stopped this task before an action that is not allowed.)"
# A program that is still asking after so many stand-ins more than it had replies is in a loop.
_SPARE_STAND_INS = 20


class LiveTrace:
    """A trace that is being made, and the recorded one that it repeats."""

    def __init__(self, trace_id: int) -> None:
        self.id, self.known = trace_id, _UNKNOWN
        # It was edited; it has left the recorded path, for any reason; a tool has really run; it was stopped.
        self.edited = self.changed = self.acted = self.stopped = False
        # How often each request or tool call has been made, and how many calls each step has made.
        self.asked: Counter[Leaves] = Counter()
        self.calls: Counter[str] = Counter()
        self.noise: Noise = {}
        # The names of the files that it has written since it changed.
        self.written: set[str] = set()
        # Each live value with the name of its step or tool, oldest first.
        self.made: list[tuple[str, Any]] = []


class Answering(Intervention):
    def __init__(self, instructions: Instructions) -> None:
        self._instructions, self._inputs = instructions, TaskInputs(instructions.inputs)
        self._log = ExperimentLog(instructions.log) if instructions.log else None
        self.is_experiment = self._log is not None
        self._lock = threading.RLock()
        self._live: dict[int, LiveTrace] = {}
        # A mark outside any span is asked about before it has a trace. It will join the one before it.
        self._latest: ContextVar[LiveTrace | None] = ContextVar("handoff_trace.latest", default=None)
        self._unmet = {known.id: known for known in instructions.traces}
        self._by_sign: dict[str, deque[KnownTrace]] = {}
        # For a tool that is called before its trace can be recognised.
        self._all_results: dict[Leaves, list[ToolResult]] = {}
        self._outside = LiveTrace(0)
        for known in instructions.traces:
            for sign in known.signs:
                self._by_sign.setdefault(sign, deque()).append(known)
            for call, results in known.results.items():
                self._all_results.setdefault(call, []).extend(results)

    def replaces_run(self, name: str) -> bool:
        return name == self._instructions.run_name

    def task_of(self, text: str) -> str | None:
        return self._inputs.only_task_in(text)

    def reply(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        """The first in this list to give a reply answers. If none does, the request goes to the live server."""
        answerers = (self._from_record, self._stand_in, self._from_replay_file, self._over_the_limit)
        with self._lock:
            return next(filter(None, (answer(request, call) for answer in answerers)), None)

    def _from_record(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        if not self.is_experiment:
            return None
        trace = self._trace(call)
        key, recorded = self._next(trace, trace.known.replies, leaves_of(request))
        if not any(len(key) == len(asked) and key == asked for _, asked, _ in trace.known.calls):
            trace.changed = True
            if self._instructions.varying is None:
                self._stop(trace, "prompt", step_of(call))
        if server := next((name for name in _servers_offered(request) if not recorded and not self._may(name)), None):
            self._stop(trace, "tool", server)
        return recorded and replace(recorded, body=renamed(recorded.body, trace.noise))

    def _stand_in(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        """What the step was told at this point in the recorded run, or else last."""
        if not self.is_experiment or not ((trace := self._trace(call)).stopped or trace.known.is_left_out):
            return None
        step = step_of(call)
        replies = [
            reply
            for name, asked, reply in trace.known.calls
            if name == step and reply and request.api.name in asked[:2]
        ]
        if trace.calls[step] > len(replies) + _SPARE_STAND_INS:
            raise RequestRefused(_STOPPED)
        return replace(replies[: trace.calls[step]][-1], served=_STAND_IN) if replies else _stop_notice(request)

    def _from_replay_file(self, request: ModelRequest, call: OpenSpan) -> Recorded | None:
        if not (replay := self._instructions.replay):
            return None
        task = next((each.name for each in _outwards(call) if each.kind == "task"), None)
        try:
            recorded = replay.answer(request, task, next(marked_steps(call), None))
        except RequestRefused:
            self._report("refused", self._outside)
            raise
        if self._log:
            self._log.count_request()
        return recorded

    def _over_the_limit(self, request: ModelRequest, call: OpenSpan) -> None:
        number, most = self._log.count_request() if self._log else 0, self._instructions.most_calls
        if most is not None and number > most:
            self._report("refused", self._outside)
            raise RequestRefused("handoff-trace did not send this request: the experiment may make no further call.")

    def screens(self, request: ModelRequest) -> bool:
        is_blind = not (self._instructions.sees_tools or self._instructions.allowed.every_tool)
        return self.is_experiment and (is_blind or any(map(self._is_unguarded, tools_offered(request))))

    def instead_of(self, request: ModelRequest, reply: ModelReply, call: OpenSpan) -> Recorded | None:
        trace = self._trace(call)
        for name in (part["name"] for each in reply.choices for part in parts_of(each, "tool_call")):
            if self._is_unguarded(name):
                self._stop(trace, "tool", name)
                return _stop_notice(request)
        return None

    def _is_unguarded(self, tool: str) -> bool:
        return tool not in self._instructions.safe_tools and not self._may(tool)

    def _may(self, tool: str) -> bool:
        return self._instructions.allowed.has_tool(tool)

    def recorded_result(self, tool: OpenSpan, arguments: Any) -> Skip | None:
        if not self.is_experiment or self._lets_run(tool.name, self._trace(tool)):
            return None
        trace, asked = self._trace(tool), leaves([tool.name, snapshot(arguments)])
        with self._lock:
            if trace.known is _UNKNOWN:
                _, result = self._next(self._outside, self._all_results, asked)
            else:
                _, result = self._next(trace, trace.known.results, asked)
        # What has really been done since may have changed its result.
        is_stale = trace.acted or any(name in text for name in trace.written for text in asked[2:])
        if result is None or is_stale:
            self._stop(trace, "tool", tool.name)
        result = result or self._like(tool.name, trace)
        if result.error:
            return Skip(None, rebuilt_error(*result.error))
        return Skip(rebuilt(renamed(result.output, trace.noise), result.types))

    def _like(self, tool: str, trace: LiveTrace) -> ToolResult:
        """Any result of the tool has the shape that the program expects."""
        calls = (each for record in (trace.known.results, self._all_results) for each in record.items())
        results = (result for asked, results in calls if asked[1] == tool for result in results if not result.error)
        return next(results, ToolResult(_STOPPED))

    def check_allowed(self, tool: str) -> None:
        if self.is_experiment and not self._lets_run(tool, trace := self._current() or self._outside):
            self._stop(trace, "tool", tool)
            raise PermissionError(f"handoff-trace: the experiment may not run {tool}. Pass --allow {tool}.")

    def _lets_run(self, tool: str, trace: LiveTrace) -> bool:
        runs = self._may(tool) and not (trace.stopped or trace.known.is_left_out)
        trace.acted |= runs
        return runs

    def may_send(self, server: str) -> bool:
        if not self.is_experiment:
            return True
        trace = self._current() or self._outside
        if not self._instructions.allowed.has_server(server):
            self._report("server", trace, server)
            trace.stopped = trace is not self._outside
            return False
        return not (trace.stopped or trace.known.is_left_out)

    def note_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook. A tool that is given the name of a file that was written may read it."""
        if event == "open" and (trace := self._latest.get()) and trace.changed:
            path, mode = arguments[:2]
            if isinstance(path, str | PurePath) and isinstance(mode, str) and not {*mode}.isdisjoint("wax+"):
                trace.written.add(PurePath(path).name)

    def _next(self, trace: LiveTrace, record: Mapping[Leaves, Sequence[T]], asked: Leaves) -> tuple[Leaves, T | None]:
        """How the record has what is asked, and its next answer. A vote repeats a request, and gets each in turn.

        Once a task has changed, a word that differs may be an effect, so only those that are known to vary are noise.
        """
        found = self._instructions.varying
        varying = {*found, *trace.noise} if found is not None and trace.changed else None
        for key in [asked] if len(record.get(asked, ())) > trace.asked[asked] else record:
            is_left = len(record[key]) > trace.asked[key] or not record[key]
            if is_left and (noise := noise_between(key, asked, varying)) is not None:
                for word in noise.keys() - trace.noise.keys():
                    if not MASK.match(word):
                        self._report("noise", trace, word)
                trace.noise |= noise
                trace.asked[key] += 1
                return key, record[key][trace.asked[key] - 1] if record[key] else None
        return (), None

    def _trace(self, span: OpenSpan, seen: Callable[[], object] | None = None) -> LiveTrace:
        """`seen` gives a request or an input, by which a trace that is no task may be recognised."""
        with self._lock:
            trace_id = span.context[0]
            trace = self._live.get(trace_id) or self._live.setdefault(trace_id, LiveTrace(trace_id))
            if trace.known is _UNKNOWN and self._unmet and (known := self._recognised(span, seen)):
                trace.known = self._unmet.pop(known.id)
                self._report("met", trace, known.id)
        self._latest.set(trace)
        return trace

    def _recognised(self, span: OpenSpan, seen: Callable[[], object] | None) -> KnownTrace | None:
        """Recorded traces that began alike are met in their order."""
        task = next((each.name for each in _outwards(span) if each.kind == "task"), None)
        given = seen() if seen and task is None else None
        sign = digest("task", task) if task else digest(given.key() if isinstance(given, ModelRequest) else given)
        waiting = self._by_sign.get(sign, deque())
        while waiting and waiting[0].id not in self._unmet:
            waiting.popleft()
        if waiting:
            return waiting[0]
        return self._most_like(given) if isinstance(given, ModelRequest) else None

    def _most_like(self, request: ModelRequest) -> KnownTrace | None:
        """A first request has noise in it, or a cut is undone in it. It still has most of the recorded words."""
        text = " ".join(leaves_of(request))
        words, task = _words(text), self.task_of(text)

        def likeness(known: KnownTrace) -> tuple[int, bool]:
            recorded = _words(" ".join(known.calls[0][1])) if known.calls else set()
            return len(recorded & words) - len(recorded - words), task is not None and known.task == task

        best = max(self._unmet.values(), key=likeness)
        return best if likeness(best)[0] > 0 else None

    def _current(self) -> LiveTrace | None:
        place = current()
        return self._trace(place) if isinstance(place, Scope) and place.kind != "run" else self._latest.get()

    def _stop(self, trace: LiveTrace, where: Happening, name: str) -> None:
        if not trace.stopped:
            trace.stopped = True
            self._report(where, trace, name)

    def _report(self, what: Happening, trace: LiveTrace, name: str = "") -> None:
        if self._log:
            self._log.report(what, trace.id, name)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _stop_notice(request: ModelRequest) -> Recorded:
    reply = ModelReply([choice([text_part(_STOPPED)], "stop")], 0, 0)
    return Recorded(request.api.compose(reply, request.model), _STAND_IN)


def tools_offered(request: ModelRequest) -> Iterator[str]:
    """The names of a request's tools, however its API nests them. One that a server defines goes by its type."""
    pending: list[Any] = [request.body.get(key) for key in ("tools", "functions", "toolConfig")]
    for item in pending:
        if isinstance(item, dict) and isinstance(name := item.get("name"), str):
            yield name
        elif isinstance(item, dict) and str(item.get("type")) in ("local_shell", "shell", "apply_patch"):
            yield item["type"]
        elif isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item


def _servers_offered(request: ModelRequest) -> list[str]:
    """The MCP servers on which the model's own server would act."""
    listed = [
        item for key in ("tools", "mcp_servers") for item in request.body.get(key) or () if isinstance(item, dict)
    ]
    return [str(item.get("server_label") or item.get("name")) for item in listed if item.get("type") in ("mcp", "url")]


def _outwards(span: OpenSpan | None) -> Iterator[OpenSpan]:
    while span:
        yield span
        span = span.parent


def steps_around(span: OpenSpan) -> Iterator[str]:
    return (each.name for each in _outwards(span.parent) if each.kind == "step")


def step_of(span: OpenSpan) -> str:
    return next(steps_around(span), "")


def marked_steps(span: OpenSpan | None) -> Iterator[str]:
    """The names of the marked steps and graph nodes at and around the span, innermost first."""
    return (each.name for each in _outwards(span) if each.kind == "step" and not isinstance(each, FunctionStep))
