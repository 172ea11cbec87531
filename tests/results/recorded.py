"""Small runs, recorded through the public API with scripted replies."""

import handoff_trace as ht
from handoff_trace.spans import keys

PLAN = "Start with the connection pool, which ran dry at noon. Then look at the feature flag that opened the cache."


def task(name, right=True, *, tokens=100):
    with ht.task(name, input="report", expected={"cause": ["flag"]}):
        with ht.step("planner") as step:
            step.output(PLAN)
        ht.handoff(PLAN, lambda text: text[:40], producer="planner", consumer="executor", key="plan")
        with ht.step("executor"):
            with ht.llm_call({"model": "scripted", "prompt": "Answer."}) as call:
                call.reply("answer", input_tokens=tokens, output_tokens=10)
            if right is not None:
                ht.score("cause", right)


def figures(summary):
    names = ("fields_total", "fields_correct", "tasks_correct", "failed", "usage", "usage_by_model", "model", "latency")
    return [getattr(summary, name) for name in (*names, "losses", "findings", "measures", "steps")]


def replayed(name, ms=1, output="done", attempt=None, input_tokens=25):
    with ht.step(name, attempt=attempt) as step:
        with ht.llm_call({"model": "m", "prompt": "x" * 100}) as call:
            call.reply("r", input_tokens=input_tokens)
            call._scope.set({keys.LLM_SERVED: "replay", keys.LLM_RECORDED_MS: ms})
        step.output(output)


def plan(**needs):
    return [{"executor": name, "task": "t", "depends_on": list(others)} for name, others in needs.items()]
