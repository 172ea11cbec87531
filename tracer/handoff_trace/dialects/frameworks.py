"""What agent frameworks look like in OpenInference's spans, which dump the arguments of their inner methods.

Each rule takes a span's name, input and output, and returns the fields that should replace those of its node.
"""

import re
from collections.abc import Callable
from typing import Any

from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.span import Span

Changes = dict[str, Any]

# One round of smolagents' or BeeAI's loop. What happens in it is the agent's.
_ROUND = re.compile(r"Step \d+|iteration-\d+")
# An agent's name in that of its span: smolagents' and Agno's, and ADK's.
_AGENT_NAME = re.compile(r"(.+)\.a?run|agent_run \[(.+)\]")
_CREW_ID = re.compile(r"_[0-9a-f-]{36}(?=\.kickoff)")


def is_round(span: Span) -> bool:
    return _ROUND.fullmatch(span.name) is not None


def is_llama_index_inner(span: Span, attributes: AttributeReader) -> bool:
    """Its spans hold events as Python prints them, cut at 200 characters, and not the program's own values."""
    is_step = (attributes.text("input.value") or "").startswith('{"ctx": "<')
    return is_step or str(span.scope.get("name")).endswith("llama_index")


def agent_name(span: Span, attributes: AttributeReader) -> str | None:
    named = _AGENT_NAME.fullmatch(span.name)
    in_name = next(filter(None, named.groups())) if named else None
    # Some frameworks' node ids are hashes.
    return (
        attributes.text("agent.name", "gen_ai.agent.name", "graph.node.name")
        or in_name
        or attributes.text("graph.node.id")
    )


def programs_own(fields: Changes) -> Changes:
    """The fields with the program's values in place of the framework's objects around them."""
    for rule in _RULES:
        given, output = (value if isinstance(value, dict) else {} for value in (fields["input"], fields["output"]))
        fields = fields | rule(fields["name"], given, output)
    return fields


def _smolagents(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    if "sanitize_inputs_outputs" in given:
        return {"input": given.get("kwargs") or given.get("args") or {}}
    if given.keys() >= {"task", "stream", "reset"}:
        more = given.get("additional_args")
        return {"input": {"task": given["task"], "additional_args": more} if more else given["task"]}
    return {}


def _crewai(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    if not name.endswith(("._execute_core", ".kickoff")):
        return {}
    changes: Changes = {"output": output["raw"]} if "raw" in output else {}
    if name.endswith(".kickoff"):
        return changes | {"name": _CREW_ID.sub("", name).removesuffix(".kickoff")}
    role = output.get("agent")
    changes |= {"name": role.strip()} if isinstance(role, str) and role.strip() else {}
    return changes | {"input": given.get("context") or UNRECORDED}


def _autogen(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    # An agent's messages are as Python prints them.
    return {"input": UNRECORDED} if "cancellation_token" in given and "messages" in given else {}


def _llama_index(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    if output.keys() >= {"tool_name", "raw_output"}:
        return {"input": given.get("kwargs", given), "output": output["raw_output"]}
    return {}


def _adk(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    # A run's input and output are its events, of which its calls show the text.
    changes = {"input": UNRECORDED} if given.keys() >= {"session_id", "new_message"} else {}
    return changes | ({"output": UNRECORDED} if output.keys() >= {"invocation_id", "author"} else {})


def _agno(name: str, given: dict[str, Payload], output: dict[str, Payload]) -> Changes:
    changes = {"input": given.get("message") or UNRECORDED} if "run_response" in given else {}
    return changes | ({"output": output["content"]} if output.keys() >= {"content", "content_type"} else {})


_RULES: tuple[Callable[[str, dict[str, Payload], dict[str, Payload]], Changes], ...] = (
    _smolagents,
    _crewai,
    _autogen,
    _llama_index,
    _adk,
    _agno,
)
