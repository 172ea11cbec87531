"""LangChain's tools: the arguments that the model gave, and the result before any middleware sees it."""

import functools
import inspect
import sys
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.origins import tool_type_of
from handoff_trace.integrations.hooking import Method, patch
from handoff_trace.integrations.langchain.chains import RunWatch
from handoff_trace.integrations.langchain.functions import function_of, user_code
from handoff_trace.record.guard import guarded
from handoff_trace.record.holding import held_back
from handoff_trace.record.scope import Scope, active, current, start
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.spans import keys

_BASE = "langchain_core.tools.base"


def install(base: ModuleType) -> None:
    patch(base.BaseTool, "run", _running)
    patch(base.BaseTool, "arun", _running)
    patch(base, "_format_output", _formatting)


def _running(method: Method) -> Method:
    def run(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(tool, tool_input, kwargs) or _ToolRun(None)
        return call.run(method, call.tool_to_run(tool), tool_input, *args, **kwargs)

    async def arun(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(tool, tool_input, kwargs) or _ToolRun(None)
        return await call.run_async(method, call.tool_to_run(tool), tool_input, *args, **kwargs)

    return arun if inspect.iscoroutinefunction(method) else run


@guarded
def _begin(tool: Any, given: Any, options: dict[str, Any]) -> "_ToolRun | None":
    if not current():
        return None
    schema = tool.args_schema if isinstance(tool.args_schema, type) else None
    injected = {*_injected(schema), *getattr(tool, "_injected_args_keys", ())}
    arguments = {key: value for key, value in given.items() if key not in injected} if type(given) is dict else given
    attributes = {
        keys.OPERATION: "execute_tool",
        keys.TOOL_NAME: tool.name,
        keys.TOOL_CALL_ID: options.get("tool_call_id"),
        keys.TOOL_TYPE: tool_type_of(function_of(tool)),
        **user_code(function_of(tool) or type(tool)._run),
        **payload_attributes(keys.INPUT, arguments),
    }
    run = _ToolRun(start("tool", tool.name, attributes))
    if run.scope and not attributes[keys.TOOL_TYPE]:
        run.skip = held_back(run.scope, arguments)
    return run


@functools.lru_cache(maxsize=512)
def _injected(schema: type | None) -> tuple[str, ...]:
    """The arguments that the framework supplies, such as the graph's whole state."""
    base = sys.modules[_BASE]
    annotations = base.get_all_basemodel_annotations(schema) if schema else {}
    return tuple(name for name, annotation in annotations.items() if base._is_injected_arg_type(annotation))


class _ToolRun(RunWatch):
    def tool_to_run(self, tool: Any) -> Any:
        """In an experiment, a copy of the tool that gives what it gave before. An artifact is not recorded."""
        if not (skip := self.skip):
            return tool

        def recorded(*args: Any, **kwargs: Any) -> Any:
            return skip.give() if tool.response_format == "content" else (skip.give(), None)

        async def recorded_async(*args: Any, **kwargs: Any) -> Any:
            return recorded()

        return tool.model_copy(update={"_run": recorded, "_arun": recorded_async})

    def returned(self, result: Any) -> Any:
        self.close()
        return result


def _formatting(function: Method) -> Method:
    """LangChain calls this with the result, to make a message of it."""

    def format_output(content: Any, artifact: Any, call_id: str | None, name: str, status: str) -> Any:
        if (scope := active.get()) and scope.kind == "tool" and scope.name == name:
            _record_result(scope, content, call_id, status)
        return function(content, artifact, call_id, name, status)

    return format_output


@guarded
def _record_result(scope: Scope, result: Any, call_id: str | None, status: str) -> None:
    """Of a message or a `Command`, only what is addressed to the model is the tool's result."""
    mixin = sys.modules[_BASE].ToolOutputMixin
    items = result if type(result) is list else [result]
    if not any(isinstance(item, mixin) for item in items):
        if status == "success":
            scope.set_output(result)
        else:
            scope.set_payload(keys.OUTPUT, result)
        return
    updates = [item.update for item in items if isinstance(getattr(item, "update", None), dict)]
    written = [item for update in updates for value in update.values() if type(value) is list for item in value]
    for message in (*items, *reversed(written)):
        fields = message if type(message) is dict else getattr(message, "__dict__", {})
        if "tool_call_id" in fields and call_id in (None, fields["tool_call_id"]):
            scope.set_payload(keys.OUTPUT, fields.get("content"))
            return
