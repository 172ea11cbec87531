"""Programs on the bare OpenAI client, whose only steps are the application's own spans, if it has any."""

from contextlib import nullcontext
from functools import partial

from openai import OpenAI
from opentelemetry import trace

from tests.dialects.recording.story import JOB, PASSES, PLAN, SCRIPT, brief

span = trace.get_tracer("app").start_as_current_span


def ask(server, role, text, streamed=False):
    create = OpenAI(base_url=server.url, api_key="none").chat.completions.create
    messages = [{"role": "system", "content": f"You are the {role}."}, {"role": "user", "content": text}]
    if not streamed:
        return create(model="scripted", messages=messages).choices[0].message.content
    chunks = create(model="scripted", messages=messages, stream=True, stream_options={"include_usage": True})
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def relay(server, passing, step=span, streamed=False):
    server.play(SCRIPT)
    with span("pipeline"):
        with step("planner"):
            plan = ask(server, "planner", JOB, streamed)
        with step("executor"):
            draft = ask(server, "executor", brief(passing(plan)), streamed)
        with step("reviewer"):
            ask(server, "reviewer", f"Check: {draft}", streamed)


def stopped(server):
    server.play({"planner": [{"text": PLAN[:100], "finish": "length"}]})
    with span("pipeline"), span("planner"):
        ask(server, "planner", JOB)


PROGRAMS = {
    **{name: partial(relay, passing=passing) for name, passing in PASSES.items()},
    "streamed-head": partial(relay, passing=PASSES["head"], streamed=True),
    "unnamed-head": partial(relay, passing=PASSES["head"], step=nullcontext),
    "stopped": stopped,
}
