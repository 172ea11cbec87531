"""LangChain and LangGraph."""

from handoff_trace.integrations.integration import Advice, Integration

_CUTS = ("truncated", "dropped")
_ADVICE = (
    Advice(_CUTS, "The agent's middleware `{}` can change what its model gets.", "middleware"),
    Advice(
        ("dropped",),
        "SummarizationMiddleware shows its summariser only the last {} tokens: raise `trim_tokens_to_summarize`, "
        "or set it to None.",
        "trim_tokens_to_summarize",
    ),
    Advice(
        _CUTS,
        "ClearToolUsesEdit clears all but the last `keep` results, read or not: raise its `keep` or its `trigger`.",
        "clear_at_least",
    ),
    Advice(
        ("truncated",),
        "A result of over {} tokens is moved to a file: raise FilesystemMiddleware's `tool_token_limit_before_evict`.",
        "tool_token_limit_before_evict",
    ),
    Advice(
        ("dropped",),
        'The supervisor has `output_mode="{}"`; "full_history" passes on all of a worker\'s messages.',
        "output_mode",
    ),
)
INTEGRATIONS = (
    Integration(
        "langchain-core",
        {
            "langchain_core.language_models.chat_models": "langchain.models:install",
            "langchain_core.language_models.fake_chat_models": "langchain.batches:install_fakes",
            "langchain_core.runnables.base": "langchain.runnables:install",
            "langchain_core.runnables.branch": "langchain.runnables:install_branch",
            "langchain_core.tools.base": "langchain.tools:install",
            "langchain_core.retrievers": "langchain.retrievers:install",
            "langchain_core.vectorstores.base": "langchain.retrievers:install_stores",
            "langchain.chains.base": "langchain.runnables:install_classic",
            "langchain_classic.chains.base": "langchain.runnables:install_classic",
        },
        ("0.3", "2"),
    ),
    Integration("langgraph", {"langgraph.pregel": "langgraph.hooks:install"}, ("0.6", "2"), _ADVICE),
)
