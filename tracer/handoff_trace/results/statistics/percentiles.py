"""Percentiles of latencies and token counts."""

from collections.abc import Iterable


def percentile(values: Iterable[float], q: float) -> float | None:
    """The `q`th percentile (95 for p95), interpolated between neighbours. None when there are no values."""
    # 0.95 is far more likely a slip for 95 than a wish for the bottom hundredth.
    if not (q == 0 or 1 <= q <= 100):
        raise ValueError(f"q is a percentage such as 95, not {q}")
    ordered = sorted(values)
    if not ordered:
        return None
    below, share = divmod((len(ordered) - 1) * q / 100, 1)
    low = ordered[int(below)]
    return low + share * (ordered[int(below) + 1] - low) if share else float(low)
