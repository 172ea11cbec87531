from handoff_trace.record.mark import Mark as Block

__all__ = ["Block"]
