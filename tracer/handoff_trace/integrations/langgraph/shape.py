"""A compiled graph's channels, schemas and nodes, described once and kept while the graph lives."""

import inspect
import typing
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.runnables import RunnableLambda
from langgraph._internal._runnable import RunnableCallable
from langgraph.channels import AnyValue, LastValue

from handoff_trace.integrations.langchain.functions import function_of, plain_function, user_code
from handoff_trace.integrations.langgraph.code import CodeFacts, code_facts
from handoff_trace.integrations.langgraph.declarations import declared_at
from handoff_trace.integrations.langgraph.settings import settings_behind, system_prompt_behind
from handoff_trace.record.snapshot import to_json
from handoff_trace.spans import keys
from handoff_trace.spans.state import START, Channel, GraphState, Schema, to_record

ROOT = "__root__"
# The name of a graph that was given none.
UNNAMED = "LangGraph"
# Where LangChain's and LangGraph's prebuilt agents are made, and their nodes that call the model and the tools.
_AGENT_MODULES = ("langchain.agents.", "langgraph.prebuilt.")
AGENT_NODES = ("model", "agent", "tools")
PartRole = Literal["function", "router", "writer"]


@dataclass(frozen=True, slots=True)
class Part:
    """One of the runnables that make up a node's task."""

    role: PartRole
    name: str = ""
    source: str | None = None
    watchable: bool = False
    schema: str | None = None


@dataclass(frozen=True, slots=True)
class NodeShape:
    # By the id of the runnable, which the graph keeps alive.
    parts: dict[int, Part]
    attributes: dict[str, Any]
    facts: CodeFacts
    schema: str | None = None
    routers: int = 0
    # The node is a compiled graph, so its reads are those of the nodes inside.
    is_graph: bool = False
    # A RunnableLambda, which has no part to hook: it is watched from outside.
    is_lambda: bool = False
    # Only LangGraph's own code gets its state, and that changes nothing in place.
    spares_state: bool = False
    # What the node runs, without any settings bound to it.
    runnable: object = None
    policy: Any = None
    # Its state as it starts, and a function that gives its input as it is shown.
    opening: str = "{}"
    named: Callable[[Any], Any] = lambda given: given


@dataclass(frozen=True, slots=True)
class GraphShape:
    # None for a graph without keyed state: the functional API, or a bare list as the state.
    state: GraphState | None
    # The same as a record, and as JSON.
    record: dict[str, Any]
    text: str | None
    channels: dict[str, Channel]
    nodes: dict[str, NodeShape]
    # The channels that can change without a write.
    fleeting: dict[str, Channel]
    role: keys.StepRole = "container"
    settings: dict[str, Any] = field(default_factory=dict)


PLAIN_NODE = NodeShape({}, {}, code_facts(None))
_shapes: "weakref.WeakKeyDictionary[Any, GraphShape]" = weakref.WeakKeyDictionary()


def shape_of(graph: Any) -> GraphShape:
    # `with_config` makes a new graph around the same nodes.
    owner = graph.nodes.get(START, graph)
    if (shape := _shapes.get(owner)) is None:
        shape = _shapes[owner] = _describe(graph)
    return shape


def _describe(graph: Any) -> GraphShape:
    builder = getattr(graph, "builder", None)
    if builder is None or ROOT in builder.channels:
        return GraphShape(None, {}, None, {}, {}, {})
    channels = {key: _channel(builder, key, channel) for key, channel in builder.channels.items()}
    is_agent = _is_prebuilt_agent(builder)
    state = GraphState(
        channels=tuple(channels.values()),
        schemas=tuple(
            Schema(_name(s), tuple(fields), declared_at(s), is_agent) for s, fields in builder.schemas.items()
        ),
        schema=_name(builder.state_schema),
        input_schema=_name(builder.input_schema),
        output_schema=_name(builder.output_schema),
    )
    nodes = {name: _node(builder, name, node) for name, node in graph.nodes.items()}
    record, fleeting = to_record(state), {key: c for key, c in channels.items() if c.kind == "other"}
    role: keys.StepRole = "agent" if is_agent else "container"
    # What a setting behind one node cuts shows at another, so each node has the settings of all.
    found = list(dict.fromkeys(each for node in nodes.values() for each in node.attributes.get(keys.STEP_SETTINGS, ())))
    settings = {keys.STEP_FRAMEWORK: "langgraph", keys.STEP_SETTINGS: found} if found else {}
    nodes = {name: replace(node, attributes=node.attributes | settings) for name, node in nodes.items()}
    own = settings | {keys.STEP_INSTRUCTIONS: _instructions(nodes)}
    return GraphShape(state, record, to_json(record), channels, nodes, fleeting, role, own)


def _instructions(nodes: dict[str, NodeShape]) -> str | None:
    """An agent's are looked for in the step of its first call, which middleware that runs before the model may make."""
    if "model" not in nodes or any(name.endswith((".before_agent", ".before_model")) for name in nodes):
        return None
    return system_prompt_behind(function_of(nodes["model"].runnable))


def _is_prebuilt_agent(builder: Any) -> bool:
    specs = [builder.nodes[name] for name in AGENT_NODES[:2] if name in builder.nodes]
    functions = [plain_function(function_of(spec.runnable)) for spec in specs]
    return any(function and function.__module__.startswith(_AGENT_MODULES) for function in functions)


def annotation_of(schema: type, key: str) -> Any:
    """A key's annotation, without Required or NotRequired around it."""
    try:
        annotation = typing.get_type_hints(schema, include_extras=True).get(key)
    except (NameError, TypeError):
        return None
    while typing.get_origin(annotation) in (typing.Required, typing.NotRequired):
        annotation = typing.get_args(annotation)[0]
    return annotation


def _channel(builder: Any, key: str, channel: Any) -> Channel:
    owners = [schema for schema, fields in builder.schemas.items() if key in fields]
    schema = next((schema for schema in owners if builder.schemas[schema][key] is channel), owners[0])
    place: dict[str, Any] = {"name": key, "schema": _name(schema), "source": declared_at(schema, key)}
    if reducer := getattr(channel, "operator", None) or getattr(channel, "reducer", None):
        return Channel(**place, kind="reducer", reducer=_reducer_name(reducer))
    if isinstance(channel, AnyValue):
        return Channel(**place, kind="reducer", reducer="AnyValue")
    if not isinstance(channel, LastValue):
        return Channel(**place, kind="other")
    ignored = next(filter(None, (_ignored_reducer(annotation_of(owner, key)) for owner in owners)), None)
    return Channel(**place, ignored_reducer=ignored)


def _ignored_reducer(annotation: Any) -> str | None:
    """A reducer that LangGraph passed over: not last in `Annotated`, or inside `Optional`."""
    for candidate in (annotation, *typing.get_args(annotation)):
        for item in getattr(candidate, "__metadata__", ()):
            if _takes_two(item):
                return _reducer_name(item)
    return None


def _takes_two(item: Any) -> bool:
    if isinstance(item, type) or not callable(item):
        return False
    try:
        parameters = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return False
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) == 2


def _reducer_name(reducer: Any) -> str:
    if getattr(plain_function(reducer), "__module__", None) == "langgraph.graph.message":
        return "add_messages"
    name = getattr(reducer, "__name__", None) or getattr(getattr(reducer, "func", None), "__name__", None)
    module = "operator." if getattr(reducer, "__module__", None) == "_operator" else ""
    return module + (name or type(reducer).__name__)


def _node(builder: Any, name: str, node: Any) -> NodeShape:
    bound, spec = node.bound, builder.nodes.get(name)
    is_function, is_lambda = type(bound) is RunnableCallable, type(bound) is RunnableLambda
    function = function_of(bound) if is_function or is_lambda else None
    facts = code_facts(function)
    parts = {id(node.flat_writers[0]): Part("writer")}
    if is_function:
        parts[id(bound)] = Part("function", watchable=facts.watchable)
    branches = builder.branches.get(name, {})
    for label, branch in branches.items():
        if type(branch.path) is RunnableCallable:
            router = function_of(branch.path)
            source = ":".join(map(str, user_code(router).values())) or None
            own = _own_schema(builder, branch.input_schema or (spec and spec.input_schema))
            parts[id(branch.path)] = Part("router", label, source, code_facts(router).watchable, own)
    attributes = user_code(function) or settings_behind(function or bound) or {}
    if is_graph := hasattr(bound, "builder") and hasattr(bound, "channels"):
        # A graph has no code of its own but its schema.
        file, _, line = (declared_at(bound.builder.state_schema) or "").rpartition(":")
        attributes = {keys.STEP_ROLE: "container"} | ({keys.FILE: file, keys.LINE: int(line)} if file else {})
    shares_span = is_graph and bound.get_name() in (name, UNNAMED) and shape_of(bound).state
    return NodeShape(
        parts=parts,
        attributes=attributes,
        facts=facts,
        schema=_own_schema(builder, spec and spec.input_schema),
        routers=len(branches),
        is_graph=is_graph,
        is_lambda=is_lambda,
        spares_state=_is_plain_tool_node(bound),
        runnable=getattr(bound, "bound", bound),
        policy=getattr(node, "trace_policy", None),
        opening=to_json({"is_graph": True, "graph": shape_of(bound).record} if shares_span else {}),
    )


def _is_plain_tool_node(node: Any) -> bool:
    """A `ToolNode` without a wrapper, whose tools take only their arguments."""
    if type(node).__module__ != "langgraph.prebuilt.tool_node" or not hasattr(node, "_injected_args"):
        return False
    is_wrapped = node._wrap_tool_call or node._awrap_tool_call
    return not is_wrapped and not any(each.state or each.runtime for each in node._injected_args.values())


def function_shape(runnable: Any) -> NodeShape:
    """A `@task`, whose input is its arguments, or a node of a graph without keyed state."""
    function = function_of(getattr(runnable, "steps", [runnable])[0])
    named = getattr(runnable, "trace_inputs", None) or PLAIN_NODE.named
    return replace(PLAIN_NODE, attributes=user_code(function), named=named)


def _own_schema(builder: Any, schema: Any) -> str | None:
    return _name(schema) if schema and schema is not builder.state_schema else None


def _name(schema: Any) -> str:
    return str(getattr(schema, "__name__", schema))
