"""GEPA tries a prompt on three questions, and twice has a model rewrite it from the answers and their feedback."""

from kit import phrase, prose, serve, turn

TASKS = 3


def answer(request, text):
    role, number = key = turn("solver" if request["messages"][0]["role"] == "system" else "reflector")
    if role == "reflector":
        return role, f"```\n{prose(key, 6)}\n\nEnd with the figure {number}.\n```"
    is_right = any(f"the figure {n + 1}." in text and f"Case {n}:" in text for n in range(TASKS))
    return role, f"{prose(key, 4)}\n\n### {42 if is_right else 41}"


def main():
    serve(answer)
    import gepa

    tasks = [
        {"input": f"Case {n}: {prose(n, 2)}", "additional_context": {"solution": prose([n], 2)}, "answer": "### 42"}
        for n in range(TASKS)
    ]
    models = {"task_lm": "openai/gpt-4o-mini", "reflection_lm": "openai/gpt-4o"}
    seed = {"system_prompt": f"You answer questions on {phrase('subject')}. {prose('rules', 2)}"}
    adapter = gepa.adapters.default_adapter.default_adapter.DefaultAdapter(models.pop("task_lm"), max_litellm_workers=1)
    print(gepa.optimize(seed, tasks, adapter=adapter, max_metric_calls=16, **models).best_candidate)
