"""The agent frameworks. Each has a file here, which turns its runs, agents, tools and shared state into spans."""

from handoff_trace.integrations.integration import Advice, Integration

_LESS = ("dropped", "truncated")
_REPLACED = ("overwritten", "merge_lost")


def _in(file: str, hooks: dict[str, str]) -> dict[str, str]:
    return {module: f"frameworks.{file}:{function}" for module, function in hooks.items()}


INTEGRATIONS = (
    Integration(
        "openai-agents",
        {"agents": "frameworks.openai_agents:install"},
        ("0.14", "1"),
        (
            Advice(_LESS, "The handoff's input_filter is {}: let it keep this, or remove it.", "input_filter"),
            Advice(_LESS, "The run's call_model_input_filter, {}, edits every prompt.", "call_model_input_filter"),
            Advice(("dropped",), "Fields that the agent's output_type, {}, lacks are discarded.", "output_type"),
            Advice(("output_cut",), "Raise max_tokens in the agent's ModelSettings, now {}.", "max_tokens"),
        ),
    ),
    Integration(
        "crewai",
        _in(
            "crewai",
            {
                "crewai": "install",
                "crewai.agents.agent_executor": "install_executor",
                "crewai.agents.crew_agent_executor": "install_executor",
            },
        ),
        ("1.10", "2"),
        (
            Advice(("dropped",), "The task's context is {}, and it sees no other task's output.", "context"),
            Advice(("dropped",), "An input is sent only where a task or an agent names it: add {}.", "unnamed_input"),
            Advice(("dropped",), "Fields that the task's output model, {}, lacks are discarded.", "output_model"),
        ),
    ),
    Integration(
        "pydantic-ai-slim",
        {"pydantic_ai": "frameworks.pydantic_ai:install"},
        ("1.90", "3"),
        (
            Advice(
                ("dropped",), 'Fields that output_type {} lacks are discarded, unless extra="forbid".', "output_type"
            ),
            Advice(_LESS, "The agent's history processor, {}, edits every prompt.", "history"),
        ),
    ),
    Integration(
        "autogen-core",
        _in(
            "autogen",
            {
                "autogen_core": "install_core",
                "autogen_core.tools": "install_tools",
                "autogen_agentchat.agents": "install_agents",
                "autogen_agentchat.teams": "install_teams",
            },
        ),
        ("0.7.1", "1"),
        (
            Advice(_LESS, "The agent's model_context is a {}: make it larger, or leave it out.", "model_context"),
            Advice(_LESS, "The agent gets only the messages that its {} lets through.", "filter"),
        ),
    ),
    Integration(
        "google-adk",
        _in(
            "adk",
            {
                "google.adk.runners": "install_runner",
                "google.adk.agents.base_agent": "install_agents",
                "google.adk.workflow._base_node": "install_nodes",
                "google.adk.tools.base_tool": "install_tools",
                "google.adk.utils.instructions_utils": "install_templates",
                "google.adk.flows.llm_flows.prompt._instructions_utils": "install_templates",
                "google.adk.sessions.session": "install_sessions",
                "google.adk.agents.readonly_context": "install_contexts",
                "google.adk.agents.context": "install_contexts",
            },
        ),
        ("1.30", "3"),
        (
            Advice(_REPLACED, 'Give each agent an output_key of its own; this one\'s is "{}".', "output_key"),
            Advice(("dropped",), 'With include_contents="{}", name the key in its instruction.', "include_contents"),
            Advice(("dropped",), "Fields that the agent's output_schema, {}, lacks are discarded.", "output_schema"),
        ),
    ),
    Integration(
        "smolagents",
        {"smolagents": "frameworks.smolagents:install"},
        ("1.22", "2"),
        (
            Advice(
                ("truncated",),
                "smolagents cuts the middle out of a code block's last value at 20,000 characters, and out of what it "
                "prints at max_print_outputs_length, now {}. Have the code print it and raise that, or return less.",
                "max_print_outputs_length",
            ),
        ),
    ),
    Integration(
        "llama-index-workflows",
        {
            "workflows.workflow": "frameworks.workflows:install_runs",
            "workflows.context.context": "frameworks.workflows:install_contexts",
            "workflows.context.state_store": "frameworks.workflow_store:install",
            "workflows.runtime.types.step_function": "frameworks.workflows:install_steps",
        },
        ("2.14", "3"),
        (Advice(_REPLACED, "In ctx.store, append to a list, or give each value a key of its own."),),
    ),
    Integration(
        "llama-index-core",
        _in(
            "llama_index",
            {
                "llama_index.core.tools.types": "install_tools",
                "llama_index.core.base.base_retriever": "install_retrievers",
                "llama_index.core.base.base_query_engine": "install_query_engines",
                "llama_index.core.chat_engine.types": "install_chat_engines",
            },
        ),
        ("0.14.10", "1"),
    ),
    Integration("mcp", {"mcp.client.session": "frameworks.mcp:install"}),
    Integration("starlette", {"starlette.requests": "frameworks.web:install"}),
    Integration("werkzeug", {"werkzeug.wrappers.request": "frameworks.web:install"}),
)
