"""The call that extracts a task's fields, shared by the pipelines that are compared on it."""

from collections.abc import Mapping, Sequence

from handoff_runners import Reply, chat

REVISE = "Keep what is right in the draft and correct what is wrong. "


def prompt(sections: Mapping[str, str], instruction: str) -> str:
    """Put the report first: steps that start alike share the server's prompt cache. Empty sections are left out."""
    return "".join(f"{title}:\n{text}\n\n" for title, text in sections.items() if text) + instruction


def extract(sections: Mapping[str, str], fields: Sequence[str], lead: str = "") -> str:
    """The model's answer, as the text of a JSON object."""
    return extraction(sections, fields, lead).text


def extraction(sections: Mapping[str, str], fields: Sequence[str], lead: str = "") -> Reply:
    questions = "\n".join(f"{field}: What was the {field.replace('_', ' ')}?" for field in fields)
    instruction = f"{lead}Reply with a JSON object that answers each question in a few words from the text above."
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}, "required": [*fields]}
    message = {"role": "user", "content": prompt(sections, f"{instruction}\n{questions}")}
    return chat([message], schema=schema, max_tokens=60 * len(fields) + 20)
