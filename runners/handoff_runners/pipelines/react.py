"""One agent in one loop, with every tool in its prompt."""

from collections.abc import Mapping, Sequence
from typing import Any

import handoff_trace as ht
from handoff_runners import chat
from handoff_runners.pipelines.shop import TOOLS, ToolError, answer_schema, call_schema, call_tool, expect_from
from handoff_trace.contracts import SchemaContract

MOVE = SchemaContract(call_schema([*(tool.name for tool in TOOLS), "finish"]))
RULES = (
    f"Tools: {', '.join(map(str, TOOLS))}.\n"
    'Answer the question by calling one tool at a time, as {"tool": "name", "arguments": ["value"]}. '
    'When you know the whole answer, reply {"tool": "finish", "arguments": []}.'
)


def react(question: str, fields: Sequence[str], extra: Mapping[str, Any], turns: int = 8) -> str:
    expect_from(extra, planned=False)
    return agent(question, fields, turns)


@ht.step
def agent(question: str, fields: Sequence[str], turns: int) -> str:
    messages = [{"role": "user", "content": f"{RULES}\n\nQuestion: {question}"}]
    for _ in range(turns):
        reply = chat(messages, schema=MOVE.schema, max_tokens=48)
        move = MOVE.check(reply.text)
        messages.append(reply.message)
        if not move.problems and move.value["tool"] == "finish":
            break
        try:
            if move.problems:
                raise ToolError(move.problems[0])
            result = f"Result: {call_tool(TOOLS, move.value['tool'], move.value['arguments'])}"
        except ToolError as error:
            result = f"Error: {error}"
        messages.append({"role": "user", "content": result})
    messages.append({"role": "user", "content": f"Give the answer as JSON with the keys {', '.join(fields)}."})
    return chat(messages, schema=answer_schema(fields), max_tokens=96).text
