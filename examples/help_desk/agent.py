"""A plain tool loop on a small local model. It knows nothing of handoff-trace.

Run `python scripts/create_model.py 360M` first, or set MODEL to any model that your Ollama has.
"""

import json
import os
from pathlib import Path

import ollama

HERE = Path(__file__).parent
PAGES = json.loads((HERE / "pages.json").read_text())
# The model is too small to call tools by itself, so a schema holds it to a call, and then to an answer.
CALL = {"type": "object", "properties": {"read_page": {"enum": list(PAGES)}}, "required": ["read_page"]}
ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def read_page(name):
    text = PAGES[name]
    return text[:200]


def agent(question):
    messages = [{"role": "user", "content": f"{question}\nWhich page of the handbook is about this? Reply as JSON."}]
    for schema in (CALL, ANSWER):
        options = {"temperature": 0, "num_predict": 60, "num_thread": 1}
        reply = ollama.chat(os.environ.get("MODEL", "smollm2-360m"), messages, format=schema, options=options).message
        action = json.loads(reply.content)
        if "answer" in action:
            return action["answer"]
        page = read_page(action["read_page"])
        messages += [reply, {"role": "user", "content": f"The page says: {page}\n\nAnswer from the page: {question}"}]
    return None


if __name__ == "__main__":
    for line in (HERE / "questions.jsonl").read_text().splitlines():
        print(agent(json.loads(line)["input"]))
