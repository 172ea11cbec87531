"""Small runs, recorded through the public API with scripted replies."""

import handoff_trace as ht

PLAN = "Start with the connection pool, which ran dry at noon. Then look at the feature flag that opened the cache."
HOSTILE = (
    "</pre><script>document.title='pwned'</script><img src=x onerror=alert(1)> [/INST] [red] \x1b[2J ``` | @someone"
)


def record(name, marks, *, plan=PLAN, keep=None, expected=("flag",), repeats=None, planner="planner", **run):
    """One task per entry of `marks`: whether the executor, then the reviewer, got the one field right."""
    with ht.run(name, **run) as recorded:
        for repeat, grades in enumerate(repeats or [marks]):
            for task, rights in grades.items():
                with ht.task(task, input="report", expected={"cause": list(expected)}, repeat=repeat):
                    with ht.step(planner) as step:
                        step.output(plan)
                    ht.handoff(plan, lambda text: text[:keep], producer=planner, consumer="executor", key="plan")
                    for step_name, right in zip(("executor", "reviewer"), rights, strict=False):
                        with ht.step(step_name):
                            with ht.llm_call({"model": "scripted", "prompt": "Answer."}) as call:
                                call.reply("answer", input_tokens=100, output_tokens=10)
                            ht.score("cause", right)
    return recorded.id
