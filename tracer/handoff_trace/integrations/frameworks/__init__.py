"""The agent frameworks. Each has a file here, which turns its runs, agents, tools and shared state into spans."""

from handoff_trace.integrations.integration import Integration

INTEGRATIONS: tuple[Integration, ...] = ()
