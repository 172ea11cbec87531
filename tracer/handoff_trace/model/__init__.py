"""The records that cross the layers: a trace, its messages, its handoffs and their findings."""
