"""LangGraph: a span for each graph run and each node, with the facts that `analysis.state` needs."""

from handoff_trace.record.guard import guarded


@guarded
def install() -> None:
    """Trace every graph from now on, compiled already or not. While nothing is recording, the hooks do nothing."""
    from handoff_trace.integrations.langgraph.hooks import install

    install(None)
