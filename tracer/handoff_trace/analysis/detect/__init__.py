"""Moved to `analysis.analyse`."""

from handoff_trace.analysis.analyse import analyse

__all__ = ["analyse"]
