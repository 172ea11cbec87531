"""JSON on its way out of a model's reply and into a prompt."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from handoff_trace.contracts.contract import Checked
from handoff_trace.model.reply_json import first_json, without_thinking
from handoff_trace.spans.contract import Problem


def read_reply(reply: str) -> Checked:
    """The JSON in a reply, which may come after thinking or prose, or in a code fence."""
    if not without_thinking(reply):
        return Checked(reply, (Problem("", "the reply is empty"),))
    try:
        found = first_json(reply, json.JSONDecoder(parse_constant=_refuse))
        return Checked(found[0]) if found else Checked(reply, (Problem("", "the reply holds no JSON"),))
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc) or error.msg.startswith("Unterminated")
        why = "it stops before its end" if cut else f"{error.msg} at character {error.pos}"
    except ValueError as error:
        why = str(error)
    except RecursionError:
        why = "it is nested too deeply"
    return Checked(reply, (Problem("", f"the reply is not valid JSON: {why}"),))


def schema_prompt(schema: Mapping[str, Any]) -> str:
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    prompt = f"Reply with JSON only, matching this JSON Schema:\n{text}"
    # Shown a schema and nothing else, a small model sends the schema back.
    keys = ", ".join(schema.get("properties", ()))
    return f"{prompt}\nDo not repeat the schema. Give one object with the keys {keys}." if keys else prompt


def path_text(parts: Iterable[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).removeprefix(".")


def problem_at(parts: Iterable[str | int], predicate: str) -> Problem:
    path = path_text(parts)
    return Problem(path, predicate if path else f"the payload {predicate}")


def missing_at(parts: Iterable[str | int]) -> Problem:
    return Problem(path_text(parts), "is required and missing", missing=True)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
