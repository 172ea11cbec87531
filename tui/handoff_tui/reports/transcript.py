"""One trace as compact text, for a person or a coding assistant. A text is printed once and referred to afterwards."""

import itertools
from collections.abc import Hashable, Iterable, Iterator

from handoff_trace.model.answer import answer_of, input_of
from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text, is_conversation
from handoff_trace.model.trace import Call, Crossing, Message, Node, Step, Tool, Trace
from handoff_trace.phrases import counted
from handoff_trace.results.outcome import Outcome, full_coverage, outcome_of
from handoff_trace.results.run_info import RunInfo
from handoff_trace.results.timeline import Timeline
from handoff_trace.results.usage import Usage
from handoff_trace.spans.payload import Payload, is_unknown
from handoff_tui.reports.faults import finding_title
from handoff_tui.reports.findings import explanation
from handoff_tui.wording import duration, number, one_line, short_source

# Characters kept at the start and the end of a long text. A shorter text than _WORTH_A_NUMBER is simply repeated.
_HEAD, _TAIL, _WORTH_A_NUMBER = 900, 300, 60
_DEEPEST = 10


def transcript(run: RunInfo, analysis: Analysis, *, whole: bool = False) -> Iterator[str]:
    trace, outcome, writer = analysis.trace, outcome_of(analysis), _TranscriptWriter(analysis.trace, whole)
    place = [f"task {trace.task}"] * bool(trace.task) + [f"conversation {trace.conversation}"] * bool(
        trace.conversation
    )
    facts = [f"{run.name} ({run.id})", *place, f"trace {trace.id}", outcome.status, duration(outcome.latency_ms)]
    yield one_line(" · ".join([*facts, _usage(outcome.usage)]))
    yield from writer.value("input", input_of(trace))
    if answer := answer_of(trace):
        yield from writer.value("answer", answer.value)
    yield from _grades(outcome, writer)
    yield ""
    yield from _findings(analysis, writer)
    yield ""
    yield from writer.spans()


def _usage(usage: Usage) -> str:
    return f"{counted(usage.llm_calls, 'call')}, {number(usage.tokens)} tokens"


def _grades(outcome: Outcome, writer: "_TranscriptWriter") -> Iterator[str]:
    for score in outcome.scores:
        yield f"{'✓ right' if score.correct else '✗ wrong'}: {one_line(score.name)}"
        details = {"expected": " or ".join(outcome.expected.get(score.name, ())), "got": score.answer}
        for name, text in (details | {"because": None if score.correct else score.explanation}).items():
            yield from _indented(writer.value(name, text) if text else ())


def _findings(analysis: Analysis, writer: "_TranscriptWriter") -> Iterator[str]:
    for finding in sorted(analysis.findings, key=lambda each: not each.is_loss):
        yield one_line(finding_title(finding))
        yield from _indented(map(one_line, explanation(finding)))
        yield from _indented(writer.value("Lost", finding.lost) if finding.lost else ())
    values, found = analysis.coverage.values, analysis.findings
    yield (
        f"{counted(len(found), 'finding')} in {counted(values, 'value')} followed."
        if values or found
        else "Nothing to compare."
    )
    for spot in dict.fromkeys(full_coverage(analysis).blind_spots):
        yield one_line(f"Not seen: {spot.what}. {spot.advice}".strip())


def _indented(lines: Iterable[str], depth: int = 1) -> Iterator[str]:
    return ("  " * min(depth, _DEEPEST) + line for line in lines)


class _TranscriptWriter:
    def __init__(self, trace: Trace, whole: bool) -> None:
        self._trace, self._whole, self._timeline = trace, whole, Timeline(trace)
        # The number under which each long text was printed, and the place of each message among those printed.
        self._texts: dict[str, int] = {}
        self._messages: dict[tuple[Hashable, ...], int] = {}

    def spans(self) -> Iterator[str]:
        """Each span's opening, then what ran inside it, then its output."""
        trace, met = self._trace, set()
        # Imported spans may name each other as parents, and then no root leads to them.
        pending = [(node, 0, False) for node in reversed([*trace.roots, *trace.nodes])]
        while pending:
            node, depth, is_ending = pending.pop()
            if is_ending:
                yield from _indented(self._ending(node), depth)
            elif node.id not in met:
                met.add(node.id)
                if isinstance(node, Step | Call | Tool | Crossing):
                    yield from _indented(self._opening(node), depth)
                    pending.append((node, depth := depth + 1, True))
                pending += [(child, depth, False) for child in reversed(trace.children(node))]

    def value(self, name: str, value: Payload) -> Iterator[str]:
        if is_unknown(value):
            return
        if is_conversation(value):
            contents = [as_text(item.get("content", item) if isinstance(item, dict) else item) for item in value]
            printed = {key[1] for key in self._messages} | self._texts.keys()
            new = [text for text in contents[:-1] if text and text not in printed]
            yield one_line(f"{name}: {counted(len(value), 'message')}")
            yield from _indented(line for text in new for line in self.value("new", text))
            yield from _indented(self.value("last", contents[-1]))
        else:
            first, *rest = self._text(as_text(value)).split("\n")
            yield f"{one_line(name)}: {first}"
            yield from (f"  | {line}" for line in rest)

    def _opening(self, node: Node) -> Iterator[str]:
        facts = [duration(self._timeline.duration(node)), *([node.status] if node.status != "ok" else [])]
        facts += [short_source(node.source)] if node.source else []
        if isinstance(node, Call):
            title, body = f"model {node.model or node.name}", self._call(node)
            facts += [f"{number(Usage.of([node]).tokens)} tokens", *filter(None, [node.finish_reason])]
        elif isinstance(node, Crossing):
            title = f"handoff {', '.join(node.producers) or 'input'} → {node.consumer or 'output'}"
            body = itertools.chain(self.value("produced", node.input), self.value("seen", node.output))
        else:
            role = node.role or "step" if isinstance(node, Step) else "tool"
            title, body = f"{role} {node.name}", self._input(node)
        yield one_line(f"{title} ({', '.join(facts)})")
        yield from _indented(body)

    def _input(self, node: Node) -> Iterator[str]:
        if isinstance(node, Step) and node.role == "container":
            return
        if not isinstance(node, Step) or node.state is None or not isinstance(node.input, dict):
            yield from self._fields("in", node.input)
        else:
            # What a graph's node is given, some earlier node wrote.
            asked = [key if key in node.input else f"{key} (missing)" for key in node.reads or ()]
            yield one_line(f"reads: {', '.join(asked)}" if asked else f"is given: {', '.join(map(str, node.input))}")

    def _ending(self, node: Node) -> Iterator[str]:
        if isinstance(node, Tool) or (isinstance(node, Step) and node.role != "container"):
            yield from self._fields("out", node.output)
        if node.error:
            yield from self.value("error", node.error)

    def _fields(self, side: str, value: Payload) -> Iterator[str]:
        if isinstance(value, dict) and len(as_text(value)) > _WORTH_A_NUMBER:
            return (line for key, item in value.items() for line in self.value(f"{side} {key}", item))
        return self.value(side, value)

    def _call(self, call: Call) -> Iterator[str]:
        for is_old, group in itertools.groupby(call.messages, lambda message: _identity(message) in self._messages):
            messages = list(group)
            if is_old and len(messages) > 1:
                yield f"⟨{self._earlier(messages)}⟩"
            else:
                yield from (line for message in messages for line in self._message(message.role, message))
        for reply in call.replies:
            yield from self._message("reply", reply)

    def _earlier(self, messages: list[Message]) -> str:
        """Such as "m1, m4–m9 again", so that a message which left the prompt shows as a gap."""
        places = enumerate(self._messages[_identity(message)] for message in messages)
        runs = [[place for _, place in run] for _, run in itertools.groupby(places, lambda pair: pair[1] - pair[0])]
        return ", ".join(f"m{run[0]}" if len(run) == 1 else f"m{run[0]}–m{run[-1]}" for run in runs) + " again"

    def _message(self, role: str, message: Message) -> Iterator[str]:
        name = f"m{self._messages.setdefault(_identity(message), len(self._messages) + 1)} {role}"
        if message.reasoning:
            yield from self.value(f"{name} reasons", message.reasoning)
        if message.text or not (message.tool_calls or message.media):
            yield from self.value(name, message.text)
        for call in message.tool_calls:
            yield from self.value(f"{name} calls {call.name}", call.arguments)
        if message.media:
            yield one_line(f"{name}: ⟨{counted(len(message.media), 'image or file', 'images or files')}⟩")

    def _text(self, text: str) -> str:
        if len(text) < _WORTH_A_NUMBER:
            return text
        if text in self._texts:
            return f"⟨#{self._texts[text]}⟩"
        mark = f"[#{self._texts.setdefault(text, len(self._texts) + 1)}]"
        if self._whole or len(text) < 1.25 * (_HEAD + _TAIL):
            return f"{mark} {text}"
        left_out = f"⟨{len(text) - _HEAD - _TAIL:,} characters left out by `show`; `show --all` prints them⟩"
        return f"{mark} {text[:_HEAD]} {left_out} {text[-_TAIL:]}"


def _identity(message: Message) -> tuple[Hashable, ...]:
    return message.role, message.text, tuple((call.id, call.name) for call in message.tool_calls), message.media
