"""LangChain and LangGraph."""

from handoff_trace.integrations.integration import Integration

INTEGRATIONS = (
    Integration("langchain-core", {"langchain_core.language_models.chat_models": "langchain:install"}),
    Integration("langgraph", {"langgraph.pregel.main": "langgraph.hooks:install"}, ("0.6", "2")),
)
