"""Cost from tokens, at the prices that the user gives."""

from collections.abc import Mapping
from dataclasses import dataclass

from handoff_trace.results.usage import Usage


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
