"""Masking the spans that arrive, as those that we record are masked."""

from collections.abc import Callable

# The masker's first look at a text is eight times as fast once this is loaded. A traced program may not have it.
import pydantic_core  # noqa: F401

from handoff_trace.record.privacy.spans import SpanMasker
from handoff_trace.spans.secrets import Known
from handoff_trace.spans.span import Span


def masker(keep_secrets: bool, recall: Callable[[Known], object] | None = None) -> Callable[[Span], Span]:
    """A span with nothing to mask comes back as the same object. `recall` is that of the spans' `Journal`."""
    return (lambda span: span) if keep_secrets else SpanMasker(recall=recall)
