"""smolagents: agents, managed agents, their tools, and the code that a code agent runs."""

from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, around, start_step, start_tool
from handoff_trace.integrations.frameworks.origins import conversation_of, defined_at, made_at, note_construction
from handoff_trace.integrations.hooking import Given, hook
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "smolagents"


def install(smolagents: ModuleType) -> None:
    local = smolagents.local_python_executor
    note_construction(smolagents.MultiStepAgent)
    hook(smolagents.MultiStepAgent, "_run_stream", _agent)
    hook(smolagents.MultiStepAgent, "__call__", _managed_agent)
    hook(smolagents.Tool, "__call__", _tool)
    hook(local.LocalPythonExecutor, "__call__", _code)
    hook(local, "truncate_content", _printed)


def _agent(given: Given) -> Activity:
    agent = given["self"]
    asked: list[Any] = []

    def output_of(item: Any) -> Any:
        if type(item).__name__ == "ToolCall" and item.name != "python_interpreter":
            asked.append(item)
        return _raw(item.output) if type(item).__name__ == "FinalAnswerStep" else UNRECORDED

    step = start_step(
        _PACKAGE,
        agent.name or type(agent).__name__,
        "agent",
        input=given["task"],
        output_of=output_of,
        source=made_at(id(agent)),
        settings={"max_print_outputs_length": _print_limit(agent)},
        instructions=agent.instructions,
        history=conversation_of(agent, anew=len(agent.memory.steps) == 1),
    )
    step.kept["asked"] = asked
    return step


def _print_limit(agent: Any) -> int | None:
    return getattr(getattr(agent, "python_executor", None), "max_print_outputs_length", None)


def _tool(given: Given) -> Activity | None:
    tool, positional = given["self"], given.get("args", ())
    if tool.name == "final_answer":
        return None
    arguments = dict(zip(tool.inputs, positional, strict=False)) | given["**"]
    if len(positional) == 1 and isinstance(positional[0], dict) and positional[0].keys() <= tool.inputs.keys():
        arguments = positional[0]
    source = defined_at(tool.forward)
    return start_tool(
        tool.name,
        arguments,
        call_id=_call_id(tool.name, arguments),
        source=source,
        output_of=_raw,
    )


def _managed_agent(given: Given) -> Activity:
    name, arguments = given["self"].name or "agent", {"task": given["task"], **given["**"]}
    source = made_at(id(given["self"]))
    return start_tool(name, arguments, call_id=_call_id(name, arguments), source=source, tool_type="agent")


def _call_id(name: str, arguments: object) -> str | None:
    """The tool is not told which of the model's calls it answers."""
    asked: list[Any] = next((each.kept.get("asked", []) for each in around()), [])
    named = [call for call in asked if call.name == name]
    call = next((call for call in named if (call.arguments or {}) == arguments), named[-1] if named else None)
    if call:
        asked.remove(call)
    return call and call.id


def _raw(value: Any) -> Any:
    return value.to_raw() if type(value).__name__ == "AgentText" else value


def _code(given: Given) -> Activity:
    def output_of(result: Any) -> Any:
        if result.is_final_answer:
            return UNRECORDED
        last = "" if result.output is None else str(result.output)
        return f"{code.kept.get('printed', result.logs)}{last}"

    # With no further imports, the code can only compute and call tools, each of which has a span.
    kind = "code" if given["self"].additional_authorized_imports else "sandbox"
    code = start_tool("python_interpreter", given["code_action"], tool_type=kind, output_of=output_of, result_for=None)
    return code


def _printed(given: Given) -> None:
    """What the code printed, on its way to being cut."""
    if code := next(around(), None):
        code.kept["printed"] = given["content"]
