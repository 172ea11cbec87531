"""The agent frameworks. Each has a file here, which turns its runs, agents, tools and shared state into spans."""

from handoff_trace.integrations.integration import Advice, Integration

_LESS = ("dropped", "truncated")
_REPLACED = ("overwritten", "merge_lost")


def _hooks(file: str, prefix: str, **modules: str) -> dict[str, str]:
    """For each `install_NAME` in the file, the modules that it waits for, with spaces between them."""
    return {
        prefix + module: f"frameworks.{file}:install_{name}"
        for name, listed in modules.items()
        for module in listed.split()
    }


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
        {
            "crewai": "frameworks.crewai:install",
            **_hooks("crewai", "crewai.agents.", executor="agent_executor crew_agent_executor"),
        },
        ("1.10", "2"),
        (
            Advice(("dropped",), "The task's context is {}, and it sees no other task's output.", "context"),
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
        _hooks(
            "autogen",
            "autogen_",
            core="core",
            tools="core.tools",
            agents="agentchat.agents",
            teams="agentchat.teams",
        ),
        ("0.7.1", "1"),
        (
            Advice(_LESS, "The agent's model_context is a {}: make it larger, or leave it out.", "model_context"),
            Advice(_LESS, "The agent gets only the messages that its {} lets through.", "filter"),
        ),
    ),
    Integration(
        "google-adk",
        _hooks(
            "adk",
            "google.adk.",
            runner="runners",
            agents="agents.base_agent",
            nodes="workflow._base_node",
            tools="tools.base_tool",
            templates="utils.instructions_utils flows.llm_flows.prompt._instructions_utils",
            sessions="sessions.session",
            contexts="agents.readonly_context agents.context",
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
            "workflows": "frameworks.workflows:install",
            "workflows.runtime.types.step_function": "frameworks.workflows:install_steps",
        },
        ("2.14", "3"),
        (Advice(_REPLACED, "In ctx.store, append to a list, or give each value a key of its own."),),
    ),
    Integration(
        "llama-index-core",
        _hooks(
            "llama_index",
            "llama_index.core.",
            tools="tools.types",
            retrievers="base.base_retriever",
            query_engines="base.base_query_engine",
            chat_engines="chat_engine.types",
        ),
        ("0.14.10", "1"),
    ),
)
