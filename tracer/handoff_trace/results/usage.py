"""Counting model calls and their tokens, and what they cost at the prices that the user gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from handoff_trace.model.trace import Call


@dataclass(frozen=True, slots=True)
class Usage:
    """A token count is None as soon as one call's is unknown."""

    llm_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    # The input tokens that the server is known to have read from its cache.
    cached_tokens: int = 0

    @property
    def tokens(self) -> int | None:
        return known_sum([self.input_tokens, self.output_tokens])

    @classmethod
    def of(cls, calls: Sequence[Call]) -> "Usage":
        return cls.total(map(_of_call, calls))

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage":
        return sum(parts, _NOTHING)

    def __add__(self, other: "Usage") -> "Usage":
        if not self.llm_calls or not other.llm_calls:
            return self if self.llm_calls else other
        return Usage(
            self.llm_calls + other.llm_calls,
            known_sum((self.input_tokens, other.input_tokens)),
            known_sum((self.output_tokens, other.output_tokens)),
            self.cached_tokens + other.cached_tokens,
        )


_NOTHING = Usage()


def _of_call(call: Call) -> Usage:
    if call.uncounted:
        return _NOTHING
    # A call that failed without a reply used nothing that could be counted.
    if call.status != "ok" and not call.replies:
        return Usage(1)
    return Usage(1, call.input_tokens, call.output_tokens, call.cached_tokens or 0)


def known_sum(values: Iterable[int | None]) -> int | None:
    total = 0
    for value in values:
        if value is None:
            return None
        total += value
    return total


@dataclass(frozen=True, slots=True)
class Price:
    """Per million tokens, in the user's currency."""

    input: float
    output: float
    # For input tokens that the server read from its cache. Without it, they cost as much as any.
    cached_input: float | None = None


def cost(usage_by_model: Mapping[str | None, Usage], prices: Mapping[str, Price]) -> float | None:
    """None if any model's price or token count is unknown."""
    total = 0.0
    for model, usage in usage_by_model.items():
        name = model or ""
        price = prices.get(name) or prices.get(name.removesuffix(":latest"))
        if price is None or usage.input_tokens is None or usage.output_tokens is None:
            return None
        total += usage.input_tokens * price.input + usage.output_tokens * price.output
        if price.cached_input is not None:
            total -= min(usage.cached_tokens, usage.input_tokens) * (price.input - price.cached_input)
    return total / 1e6 if prices else None
