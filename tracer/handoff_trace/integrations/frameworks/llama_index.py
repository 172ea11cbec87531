"""LlamaIndex's tools, retrievers, and query and chat engines."""

import inspect
from types import ModuleType
from typing import Any

from handoff_trace.integrations.frameworks.activity import Activity, is_inside, start_step, start_tool
from handoff_trace.integrations.frameworks.origins import (
    conversation_of,
    defined_at,
    made_at,
    note_construction,
    tool_type_of,
)
from handoff_trace.integrations.frameworks.workflows import asked
from handoff_trace.integrations.hooking import Given, hook_overrides
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch, async_relaying, relaying
from handoff_trace.spans.payload import UNRECORDED

_PACKAGE = "llama-index-core"
# Where a streamed response keeps the generator that calls the model.
_STREAMS = ("response_gen", "chat_stream", "achat_stream")


def install_tools(types: ModuleType) -> None:
    hook_overrides(types.AsyncBaseTool, ("call", "acall"), lambda given: _tool(given, types.ToolOutput))


def install_retrievers(module: ModuleType) -> None:
    note_construction(module.BaseRetriever)
    hook_overrides(module.BaseRetriever, ("retrieve", "aretrieve"), _retriever)


def install_query_engines(module: ModuleType) -> None:
    note_construction(module.BaseQueryEngine)
    hook_overrides(module.BaseQueryEngine, ("query", "aquery"), _engine)


def install_chat_engines(module: ModuleType) -> None:
    hook_overrides(module.BaseChatEngine, ("chat", "achat", "stream_chat", "astream_chat"), _engine)
    hook_overrides(module.BaseChatEngine, ("reset",), _forget)


def _forget(given: Given) -> None:
    if (memory := getattr(given["self"], "_memory", None)) is not None:
        conversation_of(memory, anew=True)


def _tool(given: Given, output_type: Any) -> Activity | None:
    tool = given["self"]
    if is_inside(tool):
        return None
    name, context = tool.metadata.get_name(), getattr(tool, "ctx_param_name", None)
    arguments = {key: value for key, value in given["**"].items() if key != context}
    if positional := given.get("args") or given.get("input"):
        arguments["input"] = positional[0] if len(positional) == 1 else positional
    source = defined_at(getattr(tool, "_real_fn", None), tool.call)
    call_id = asked.get()
    asked.set(None)

    def result_for(raw: object) -> object:
        return output_type(
            content=str(raw), tool_name=name, raw_input={"args": (), "kwargs": arguments}, raw_output=raw
        )

    return start_tool(
        name,
        arguments,
        owner=tool,
        call_id=call_id,
        source=source,
        output_of=_raw_output,
        tool_type=tool_type_of(tool, getattr(tool, "_real_fn", None)),
        result_for=result_for,
    )


def _raw_output(output: Any) -> Any:
    """What the function returned. LlamaIndex's own objects are mostly bookkeeping, so for those it is their text."""
    raw = output.raw_output
    sample = raw[0] if isinstance(raw, list) and raw else raw
    return output.content if type(sample).__module__.startswith("llama_index.") else raw


def _question(given: Given) -> object:
    question = list(given.values())[1]
    return getattr(question, "query_str", question)


def _retriever(given: Given) -> Activity | None:
    retriever = given["self"]
    if is_inside(retriever):
        return None
    return start_tool(
        type(retriever).__name__,
        _question(given),
        owner=retriever,
        tool_type="datastore",
        source=defined_at(retriever._retrieve) or made_at(id(retriever)),
        output_of=lambda nodes: [each.node.get_content() for each in nodes],
    )


def _engine(given: Given) -> Watch | None:
    engine = given["self"]
    if is_inside(engine):
        return None
    memory = getattr(engine, "_memory", None)
    step = start_step(
        _PACKAGE,
        type(engine).__name__,
        None,
        owner=engine,
        input=_question(given),
        output_of=lambda response: getattr(response, "response", None) or UNRECORDED,
        source=made_at(id(engine)),
        session=getattr(memory, "session_id", None),
        history=None if memory is None else conversation_of(memory),
    )
    return _Answer(step)


class _Answer(Watch):
    """A streamed response calls the model only as it is read, so its step lasts until then."""

    def __init__(self, step: Activity) -> None:
        super().__init__(step.scope)
        self._step = step

    def returned(self, result: Any) -> Any:
        return result if self._follow_stream(result) else self._step.returned(result)

    def finish(self, error: BaseException | None) -> None:
        self._step.finish(error)

    @guarded
    def _follow_stream(self, response: Any) -> bool:
        fields = getattr(response, "__dict__", {})
        name = next((name for name in _STREAMS if fields.get(name)), None)
        # A chat engine may have set a thread or task to read it already.
        if not name or fields.get("write_response_to_history_thread") or fields.get("awrite_response_to_history_task"):
            return False
        stream, step = fields[name], self._step
        if not (inspect.isgenerator(stream) or inspect.isasyncgen(stream)):
            return False
        pieces: list[str] = []
        step.output_of = lambda item: pieces.append(getattr(item, "delta", item) or "") or UNRECORDED  # type: ignore[func-returns-value]
        step.last_things.append(lambda: setattr(step, "output", "".join(pieces)))
        step.may_be_abandoned()
        relay: Any = async_relaying if inspect.isasyncgen(stream) else relaying
        fields[name] = relay(lambda: stream, lambda: step)()
        return True
