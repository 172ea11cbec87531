"""A scripted model for a program that it knows nothing of. It calls the tools that are offered, and replies in the
form that the request's schema, or an example in its prompt, asks for."""

import contextlib
import json
import re

import scripted
from kit import phrase, prose, seed, turn

# A field with such a name holds a few words, and any other a paragraph.
_SHORT = re.compile(
    r"name|title|query|subject|topic|city|location|email|label|category|url|id$|_key|symbol|ticker|path"
)
_TOOL_ROUNDS, _DEEPEST = 2, 5


def answer(request, text):
    key = turn(seed(re.sub(r"\b(?:call|fc|msg|resp)_\d+", "", text)))
    role = scripted.text_of([request.get(name) for name in ("instructions", "system", "messages", "input")])[:50]
    if calls := _calls(request, key):
        return role, calls
    if schema := _reply_schema(request):
        return role, json.dumps(_filled(schema, schema, key))
    return role, _like_its_example(text, key) or prose(key, 7)


def _reply_schema(request):
    forms = (
        (request.get("response_format") or {}).get("json_schema"),
        (request.get("text") or {}).get("format"),
        (request.get("output_config") or {}).get("format"),
    )
    return next((form["schema"] for form in forms if form and "schema" in form), None)


def _calls(request, key):
    """It takes the tools in turn, and stops after two rounds unless it must call one."""
    tools = [each.get("function", each) for each in request.get("tools") or ()]
    tools = [each for each in tools if "parameters" in each or "input_schema" in each]
    choice = request.get("tool_choice")
    named = [each for each in tools if isinstance(choice, dict) and each["name"] in scripted.text_of(choice).split()]
    messages = request.get("messages") or request.get("input")
    rounds = len(re.findall(r'"(?:tool_call_id|function_call_output|tool_result)"', json.dumps(messages)))
    # Where the server keeps the history, a request shows only the latest round.
    rounds *= _TOOL_ROUNDS if request.get("previous_response_id") else 1
    if tools and rounds >= min(len(tools), _TOOL_ROUNDS):
        is_forced = choice in ("required", {"type": "any"})
        tools = named or tools[-1:] * is_forced
    tool = (named or tools)[rounds % len(named or tools)] if tools else None
    schema = tool and (tool.get("parameters") or tool.get("input_schema") or {})
    return tool and scripted.call(tool["name"], **_filled({"type": "object"} | schema, schema, key))


def _filled(schema, root, key, name="", depth=0):
    if "$ref" in schema:
        schema = root.get("$defs", root.get("definitions", {})).get(schema["$ref"].rpartition("/")[2], root)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _filled(options[0], root, key, name, depth)
    kind, luck = schema.get("type", "object" if "properties" in schema else "string"), int(seed(key), 16)
    kind = kind[0] if isinstance(kind, list) else kind
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return choices[luck % len(choices)]
    if kind == "object":
        fields = schema.get("properties", {}).items()
        return {field: _filled(each, root, [key, field], field, depth + 1) for field, each in fields}
    if kind == "array":
        count = min(max(schema.get("minItems", 0), 3), schema.get("maxItems", 99)) * (depth < _DEEPEST)
        return [_filled(schema.get("items", {}), root, [key, n], name, depth + 1) for n in range(count)]
    if kind == "string":
        return (phrase(key) if _SHORT.search(name) else prose(key, 3))[: schema.get("maxLength")]
    number = min(max(schema.get("minimum", 0), 1 + luck % 7), schema.get("maximum", 99))
    return {"boolean": luck % 2 == 0, "null": None}.get(kind, number)


def _like_its_example(text, key):
    """The last JSON object or YAML block in the prompt, or its empty tags, with other words in them."""
    example = None
    if blocks := re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        import yaml

        with contextlib.suppress(yaml.YAMLError):
            return f"```yaml\n{json.dumps(_reworded(yaml.safe_load(blocks[-1]), key), indent=1)}\n```"
    for start in re.finditer(r'\{\s*"', text) if "json" in text.lower() else ():
        with contextlib.suppress(ValueError):
            if not example or start.start() >= example[1]:
                example = json.JSONDecoder().raw_decode(text, start.start())
    if example:
        return json.dumps(_reworded(example[0], key))
    tags = dict.fromkeys(re.findall(r"<(\w+)>[^<>]{0,300}</\1>", text))
    return "\n".join(f"<{tag}>{prose([key, tag], 3)}</{tag}>" for tag in tags)


def _reworded(example, key, name=""):
    if isinstance(example, dict):
        return {field: _reworded(each, [key, field], str(field)) for field, each in example.items()}
    if isinstance(example, list):
        return [_reworded(each, [key, n], name) for n, each in enumerate(example)]
    if not isinstance(example, str):
        return example
    if re.fullmatch(r"\w+(?: ?(?:/|\|| or | OR ) ?\w+)+", example):
        choices = re.split(r" ?(?:/|\|| or | OR ) ?", example)
        return choices[int(seed(key), 16) % len(choices)]
    return phrase(key) if _SHORT.search(name) else prose(key, 3)
