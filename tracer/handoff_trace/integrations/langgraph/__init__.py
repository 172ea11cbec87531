"""LangGraph: a span for each graph run and each node, with what analysis needs to follow the state."""
