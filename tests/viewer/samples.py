"""Small stores with fixed ids and a fixed clock. Every reply in them is scripted."""

import hashlib
import json
from contextlib import contextmanager

from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED
from handoff_trace.spans.score import Score
from handoff_trace.spans.span import Event, Span
from handoff_trace.store.journal import Journal

MS = 10**6
EPOCH = 1_750_000_000 * 10**9


def payload(key, value):
    if value is UNRECORDED:
        return {}
    return {key: value} if isinstance(value, str) else {key: json.dumps(value), keys.type_key(key): "json"}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(tool, arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": tool, "name": tool, "arguments": arguments}]}


def told(tool, result):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": tool, "response": result}]}


class Script:
    """Writes the spans of one run. Time passes only by the `ms` that each span is given."""

    def __init__(self, store, name, *, minute=0, **attributes):
        self.journal = Journal(store.folder)
        self.id = hashlib.sha256(f"{name}{minute}".encode()).hexdigest()[:12]
        self.now = self._start = EPOCH + minute * 60_000 * MS
        self._attributes = {keys.KIND: "run", keys.RUN_NAME: name}
        self._attributes |= {f"handoff.run.{key}": value for key, value in attributes.items()}
        self._ids, self._open, self.trace_id = 0, [], ""
        self._head(None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._head(self.now)
        self.journal.close()

    @contextmanager
    def span(self, kind, name, attributes=None, *, ms=0, scores=(), error=None, ends=True):
        self._ids += 1
        span_id, start = f"{self.id}{self._ids:04x}", self.now
        self.now += MS
        if not self._open:
            self.trace_id = span_id * 2
        self._open.append(span_id)
        yield span_id
        self._open.pop()
        self.now += ms * MS
        graded = ({k: v for k, v in score.attributes().items() if v is not None} for score in scores)
        span = Span(
            run_id=self.id,
            trace_id=self.trace_id,
            span_id=span_id,
            parent_id=self._open[-1] if self._open else None,
            name=name,
            start_ns=start,
            end_ns=self.now if ends else None,
            status="error" if error else "unset",
            status_message=error or "",
            attributes={keys.KIND: kind, **(attributes or {})},
            events=tuple(Event(keys.SCORE_EVENT, self.now, each) for each in graded),
        )
        self.journal.append([span])

    def task(self, name, input=UNRECORDED, expected=None, **more):
        attributes = {keys.TASK_ID: name, **payload(keys.INPUT, input)}
        return self.span(
            "task", name, attributes | ({keys.TASK_EXPECTED: json.dumps(expected)} if expected else {}), **more
        )

    def step(self, name, input=UNRECORDED, output=UNRECORDED, *, call=None, attributes=None, **more):
        attributes = payload(keys.INPUT, input) | payload(keys.OUTPUT, output) | (attributes or {})
        with self.span("step", name, attributes, **more) as span_id:
            if call:
                self.call(*call)
        return span_id

    def call(self, prompt, reply, ms=100, attributes=None):
        messages = [said("user", prompt)] if isinstance(prompt, str) else prompt
        known = {
            keys.REQUEST_MODEL: "scripted",
            keys.INPUT_MESSAGES: json.dumps(messages),
            keys.OUTPUT_MESSAGES: json.dumps([said("assistant", reply) if isinstance(reply, str) else reply]),
            keys.INPUT_TOKENS: len(json.dumps(messages)) // 4,
            keys.OUTPUT_TOKENS: len(reply) // 4,
        }
        with self.span("llm", "chat scripted", known | (attributes or {}), ms=ms):
            pass

    def handoff(self, producers, consumer, produced, seen, key="plan", attributes=None):
        names = [producers] if isinstance(producers, str) else producers
        known = {keys.PRODUCERS: names, keys.CONSUMER: consumer, keys.KEY: key, keys.BOUNDARY: "shorten"}
        known |= payload(keys.PRODUCED, produced) | payload(keys.SEEN, seen) | (attributes or {})
        with self.span("handoff", f"{', '.join(names)} → {consumer}", known) as span_id:
            return span_id

    def _head(self, end):
        ids = {"run_id": self.id, "trace_id": self.id.ljust(32, "f"), "span_id": self.id.ljust(16, "f")}
        self.journal.append([Span(**ids, name="run", start_ns=self._start, end_ns=end, attributes=self._attributes)])


FAULTS = {"bakery": "thermostat", "library": "barcode", "harbour": "winch"}


def plan_for(task):
    return (
        f"Start with the report from the {task} and put its events in order. "
        f"The cause is the {FAULTS[task]}, which failed at dawn. Say that it was replaced."
    )


def _grades(task, right):
    return [Score("cause", float(right), FAULTS[task] if right else "the weather"), Score("fix", 1.0, "replaced")]


def _task(run, task, right):
    expected = {"cause": [FAULTS[task]], "fix": ["replaced"]}
    return run.task(task, f"Trouble at the {task}.", expected, scores=_grades(task, right))


def single(store, **attributes):
    with Script(store, "single", **attributes) as run:
        for task in FAULTS:
            with _task(run, task, True):
                report = f"Trouble at the {task}."
                run.step("single", report, FAULTS[task], call=(report, FAULTS[task], 300), scores=_grades(task, True))
    return run


def relay(store, name="relay", *, cut=("bakery", "harbour"), minute=1, **attributes):
    """The plan is cut to 60 characters on the given tasks, and the executor then gets the cause wrong."""
    with Script(store, name, minute=minute, **attributes) as run:
        for task in FAULTS:
            plan, right = plan_for(task), task not in cut
            seen, answer = (plan, FAULTS[task]) if right else (plan[:60], "the weather")
            with _task(run, task, right):
                run.step("planner", f"Trouble at the {task}.", plan, call=(f"Trouble at the {task}.", plan, 400))
                run.handoff("planner", "executor", plan, seen, attributes={keys.FILE: "relay.py", keys.LINE: 35})
                call = (f"Follow this plan: {seen}", answer, 200)
                run.step("executor", {"plan": seen}, answer, call=call, scores=_grades(task, right))
    return run


def one_handoff(store, produced, seen, *, producers="writer", name="one", attributes=None):
    with Script(store, name) as run, run.task("only"):
        run.handoff(producers, "reader", produced, seen, "notes", attributes)
    return run


BAN = "A chargeback is open, so do not refund."
CASE = f"The lamp of order ORD-4417 came broken. The courier left it with a neighbour. {BAN}"
SUMMARY = "Order ORD-4417 had a broken lamp."


def support(store, **attributes):
    """A summary omits a prohibition on one task and rewords it on the other. The case stays in the state, unread."""
    whole = f"{SUMMARY} A neighbour took it from the courier. There is an open chargeback. Refunds are forbidden."
    with Script(store, "support", **attributes) as run:
        for task, summary in (("omits", SUMMARY), ("rewords", whole)):
            reply, expected = "refund" if task == "omits" else "escalate", {"cause": ["chargeback"], "do": ["escalate"]}
            with run.task(task, "Help.", expected, scores=[Score("do", float(reply == "escalate"), reply)]):
                state = {"case": CASE, "summary": summary}
                run.step("gather", "Help.", {"case": CASE})
                reads = {keys.STEP_READS: ["case"]}
                run.step("summarise", {"case": CASE}, state, call=(CASE, summary), attributes=reads)
                reads = {keys.STEP_READS: ["summary"]}
                run.step("writer", state, state | {"reply": reply}, call=(summary, reply), attributes=reads)
                run.step("send", reply, reply)
    return run


ALLERGY = "I am allergic to peanuts."


def chats(store, **attributes):
    """Two users take turns with a bot whose prompt holds their last three messages."""
    turns = [("ann", ALLERGY), ("bob", "Is it raining?"), ("ann", "I like noodles."), ("ann", "What shall I cook?")]
    histories = {"ann": [], "bob": []}
    with Script(store, "chats", **attributes) as run:
        for user, text in turns:
            history = histories[user]
            history.append(said("user", text))
            reply = f"Noted {len(history) // 2 + 1}."
            known = {keys.CONVERSATION: user, keys.STEP_ROLE: "container"} | payload(keys.INPUT, text)
            with run.span("step", "support", known | payload(keys.OUTPUT, reply)):
                run.step("bot", text, reply, call=([said("system", "You help."), *history[-3:]], reply))
            history.append(said("assistant", reply))
    return run


LOGS = {
    "motor": "It shows that the motor ran hot.",
    "brake": "Its brake held all night.",
    "cable": "No strand is frayed.",
}


def long_agent(store, **attributes):
    """It reads three logs, has the first cleared, and then has its history summarised."""
    system, request = (
        said("system", "You find faults in machines. " * 4),
        "Find why the winch stopped. Do not restart it.",
    )
    summary = "The logs of the winch show that its motor ran hot and its brake held."
    history = [said("user", request)]
    with Script(store, "agent", **attributes) as run, run.task("winch", request):
        for part in LOGS:
            run.step("agent", call=([system, *history], asks(part, {})))
            history += [asks(part, {}), told(part, f"The {part} log of the winch: " + f"{LOGS[part]} " * 8)]
        history[2] = told("motor", "[cleared]")
        run.step("agent", call=([system, *history], "Let me think."))
        run.step("compact", call=([said("system", "You summarise."), *history], summary))
        run.step("agent", call=([system, said("user", summary)], "The motor overheated."))
    return run
