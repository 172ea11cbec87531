"""The ticket that `exec` gives to each Python that it starts. Many never record, so it is not redeemed until needed."""

TICKET_VARIABLE = "HANDOFF_TRACE_TICKET"

# As JSON. Set as the process starts, since the program may change its environment.
ticket: str | None = None
