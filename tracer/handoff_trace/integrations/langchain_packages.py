"""LangChain and LangGraph."""

from handoff_trace.integrations.integration import Integration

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
    Integration("langgraph", {"langgraph.pregel.main": "langgraph.hooks:install"}, ("0.6", "2")),
)
