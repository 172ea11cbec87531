"""pydantic-ai: each run of an agent, however it is driven, and its tools."""

import functools
import importlib
import sys
from contextlib import AbstractAsyncContextManager
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, around, start_step, start_tool
from handoff_trace.integrations.frameworks.origins import defined_at, made_at, note_construction
from handoff_trace.integrations.hooking import Given, hook
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope, active, current
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "pydantic-ai-slim"


def install(pydantic_ai: ModuleType) -> None:
    agent = pydantic_ai.Agent
    iterate = agent.iter

    @functools.wraps(iterate)
    def iterate_traced(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = iterate(self, *args, **kwargs)
        if not current():
            return run
        # Later versions name an agent after its caller's variable, and would look for that in our frame.
        if kwargs.get("infer_name", True) and self.name is None and hasattr(self, "_infer_name_from_generator"):
            self._infer_name(sys._getframe())
        return _Run(run, functools.partial(_agent, self, args[0] if args else kwargs.get("user_prompt")))

    agent.iter = iterate_traced
    note_construction(agent)
    hook(importlib.import_module("pydantic_ai.toolsets.combined").CombinedToolset, "call_tool", _tool)


class _Run:
    """The block in which an agent runs. `run`, `run_sync` and the streaming methods all open one."""

    def __init__(self, block: AbstractAsyncContextManager[Any], start: Any) -> None:
        self._block, self._start = block, start
        self._step: Activity | None = None
        self._outer: Scope | None = None
        self._run: Any = None

    async def __aenter__(self) -> Any:
        self._step, self._outer = self._start(), active.get()
        if self._step:
            self._step.may_be_abandoned()
            active.set(self._step.scope)
        try:
            self._run = await self._block.__aenter__()
        except BaseException as error:
            self._end(error)
            raise
        if self._step:
            self._step.yielded(self._run)
        return self._run

    async def __aexit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool | None:
        try:
            handled = await self._block.__aexit__(kind, error, trace)
        except BaseException as raised:
            self._end(raised)
            raise
        self._end(None if handled else error)
        return handled

    def _end(self, error: BaseException | None) -> None:
        if step := self._step:
            if active.get() is step.scope:
                active.set(self._outer)
            if self._run:
                step.yielded(self._run)
            step.close(error)


@guarded
def _agent(agent: Any, prompt: object) -> Activity:
    is_outermost = not any(around())

    def output_of(run: Any) -> Any:
        step.scope.set({keys.CONVERSATION: getattr(run, "conversation_id", None) if is_outermost else None})
        if run.result is not None and type(run.result.output).__name__ == "DeferredToolRequests":
            step.scope.set({keys.STATUS: "paused"})
        return UNRECORDED if run.result is None else run.result.output

    step = start_step(
        _PACKAGE,
        agent.name or "agent",
        "agent",
        input=UNRECORDED if prompt is None else prompt,
        output_of=output_of,
        source=made_at(id(agent)),
        settings={"output_type": agent.output_type is not str and agent.output_type, "history": _processors(agent)},
        instructions="\n\n".join(agent._system_prompts),
    )
    return step


def _processors(agent: Any) -> str:
    capabilities = getattr(getattr(agent, "_root_capability", None), "capabilities", ())
    processors = [
        *getattr(agent, "history_processors", ()),
        *(getattr(each, "processor", None) for each in capabilities),
    ]
    return ", ".join(dict.fromkeys(getattr(each, "__name__", type(each).__name__) for each in processors if each))


def _tool(given: Given) -> Activity | None:
    tool, call_id = given["tool"], given["ctx"].tool_call_id
    # Toolsets nest, and each passes the call on. The innermost sees the result before any wrapper does.
    if tool.tool_def.kind == "output" or hasattr(tool.source_tool, "source_tool"):
        return None
    schema = getattr(getattr(tool.source_tool, "call_func", None), "__self__", None)
    source = defined_at(getattr(schema, "function", None))
    return start_tool(
        given["ctx"].tool_name or given["name"],
        given["tool_args"],
        call_id=call_id,
        source=source,
        output_of=_result,
    )


def _result(result: Any) -> Any:
    """A ToolReturn's metadata is for the program alone."""
    if type(result).__name__ != "ToolReturn":
        return result
    return {"return_value": result.return_value, "content": result.content} if result.content else result.return_value
