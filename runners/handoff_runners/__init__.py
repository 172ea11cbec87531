"""Model clients, the built-in pipelines and experiments.

A pipeline that calls its model through `ask` or `chat` gets `--model`, `--option`, `--replay` and the reuse of calls.
"""

from handoff_runners.models.asking import ask, chat
from handoff_runners.models.source import Reply, ToolCall

__all__ = ["Reply", "ToolCall", "ask", "chat"]
