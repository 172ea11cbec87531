"""Attributes that export adds for what OTLP cannot say. Import takes them off again, so a round trip is exact."""

# The run of a span that does not name it in `handoff.run.id`.
RUN = "handoff.export.run"
# The span had not ended. OTLP needs an end, so it is sent with its start as one.
UNFINISHED = "handoff.export.unfinished"
# True on a span where analysis found a loss. It is also the name of the event that describes each loss there.
LOSS = "handoff.loss"
LOSS_KIND = "handoff.loss.kind"
LOSS_MESSAGE = "handoff.loss.message"
# In Jaeger's JSON: what its model has no room for, such as nanoseconds and the types of lists.
EXACT = "handoff.export.exact"
