"""Why a reply ended, in one set of words for every API."""

import re
from collections.abc import Iterable

_WORDS = {
    "stop": ("end_turn", "stop_sequence", "completed", "complete"),
    "tool_calls": ("tool_use", "function_call", "tool_call", "requires_action"),
    "length": ("max_tokens", "max_output_tokens", "token_limit", "model_length", "budget_exceeded"),
    "context_window": ("model_context_window_exceeded", "error_limit"),
    "content_filter": (
        *("refusal", "content_filtered", "guardrail_intervened", "safety", "recitation", "blocklist"),
        *("prohibited_content", "spii", "image_safety", "image_prohibited_content", "image_recitation"),
        *("model_armor", "escalation", "pup_limited_disabled", "error_toxic", "sensitive"),
    ),
    "incomplete": (
        *("cancelled", "failed", "other", "language", "malformed_function_call", "unexpected_tool_call"),
        *("malformed_model_output", "malformed_tool_use", "malformed_response", "schema_enforcement_failed"),
        *("too_many_tool_calls", "missing_thought_signature", "image_other", "no_image"),
        *("error", "timeout", "server_timeout", "network_error", "abort", "insufficient_system_resource"),
    ),
    # The client asks for the rest by itself.
    "pause_turn": ("continuation", "requires_continuation"),
    "queued": ("in_progress",),
}
_ENDINGS = {word: ending for ending, words in _WORDS.items() for word in (ending, *words)}
# The reply stopped before the model had said everything. "unfinished" is Ollama giving up on one that repeats itself.
CUT = frozenset({"length", "context_window", "content_filter", "incomplete", "unfinished"})
_TOO_LONG = re.compile(
    r"context[_ ]length[_ ]exceeded|maximum context length|(?:prompt|input) is too long|longer than the context"
    r"|exceeds? the (?:\w+ ){0,2}context|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


def ending_of(reason: object) -> str | None:
    """Our word for an API's finish reason: "MAX_TOKENS" gives "length". An unknown word stays as it is."""
    return _ENDINGS.get(reason.lower(), reason) if isinstance(reason, str) and reason else None


def worst_ending(reasons: Iterable[object]) -> str | None:
    """Of several choices' reasons, that of one which was cut, if any was."""
    endings = [ending for reason in reasons if (ending := ending_of(reason))]
    return next((ending for ending in endings if ending in CUT), endings[0] if endings else None)


def is_too_long(error: str) -> bool:
    """Whether a server's error says that the prompt does not fit the model's window."""
    return bool(_TOO_LONG.search(error))
