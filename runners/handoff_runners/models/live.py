"""Choosing the server of a run's model."""

from handoff_runners.models.hosted import Hosted
from handoff_runners.models.ollama import Ollama
from handoff_runners.models.server import TIMEOUT_S


def live_source(base_url: str | None, timeout: float = TIMEOUT_S) -> Ollama | Hosted:
    """The OpenAI-compatible server at that address, with the key in OPENAI_API_KEY. With none, Ollama."""
    return Hosted(base_url, timeout) if base_url else Ollama(timeout)
