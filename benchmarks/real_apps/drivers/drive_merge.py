"""Graph of Thoughts merges four documents in pairs: drafts are scored, and the best are joined and then improved."""

import json
from pathlib import Path

from kit import absent, prose, role_in, serve, several_choices, turn

SIGNS = {"scorer": "<Redundancy>", "improver": "Please improve", "joiner": "Combine", "drafter": ""}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    scores = f"<Redundancy>{5 + number * 3 % 5}</Redundancy>\n<Retained>{4 + number // 6}</Retained>"

    def choice(n):
        return f"{prose([key, n], 1)}\n{scores}" if role == "scorer" else f"<Merged>\n{prose([key, n], 7)}\n</Merged>"

    return role, "\f".join(map(choice, range(request["n"])))


def main():
    several_choices()
    serve(answer)
    absent("torch")
    from doc_merge import doc_merge
    from graph_of_thoughts import controller, language_models

    costs = {"prompt_token_cost": 0, "response_token_cost": 0, "organization": "none", "api_key": "scripted"}
    model = {"model_id": "gpt-4o", "temperature": 1.0, "max_tokens": 1536, "stop": None}
    Path("models.json").write_text(json.dumps({"chatgpt": model | costs}))
    state = {"documents": [prose(n, 8) for n in range(4)], "parts": set(), "current": "", "method": "got2"}
    parts = doc_merge.got2(), doc_merge.DocMergePrompter(), doc_merge.DocMergeParser()
    (run := controller.Controller(language_models.ChatGPT("models.json", cache=True), *parts, state)).run()
    print(run.get_final_thoughts()[0][0].state["current"])
