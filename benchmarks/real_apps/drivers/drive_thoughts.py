"""Tree of Thoughts on its writing task: three plans, a vote, three passages from the best plan, and a vote."""

from types import SimpleNamespace

from kit import prose, serve, several_choices, turn


def answer(request, text):
    role, number = key = turn("voter" if "several choices" in text else "writer")
    form = "{}\nThe best choice is 2" if role == "voter" else "Plan:\n{}" if number == 1 else "\nPassage:\n{}"
    return role, "\f".join(form.format(prose([key, n], 6)) for n in range(request["n"]))


def main():
    import openai

    several_choices()
    openai.api_base = f"{serve(answer).url}/v1"
    from tot.methods.bfs import solve
    from tot.tasks.text import TextTask

    (task := TextTask()).data = [prose("request", 4)]
    methods = {"method_generate": "sample", "method_evaluate": "vote", "method_select": "greedy"}
    counts = {"n_generate_sample": 3, "n_evaluate_sample": 2, "n_select_sample": 1}
    solve(SimpleNamespace(backend="gpt-4", temperature=1.0, prompt_sample="cot", **methods, **counts), task, 0)
