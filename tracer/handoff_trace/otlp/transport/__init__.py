"""Delivering spans to an OTLP endpoint, in the messages of OpenTelemetry's own protobuf package.

The exporter classes of `opentelemetry-exporter-otlp` (1.46) cannot keep what docs/opentelemetry.md promises:

- Each export draws from the global `random`, which changes what a seeded program does under live export.
- They add OTEL_EXPORTER_OTLP_HEADERS whatever the endpoint, and call a redirect to a login page a success.
- The gRPC one discards the response, and with it the count of rejected spans. Neither sends JSON.
- They take the SDK's spans, which have no room for a stored span's flags, entity references or unspecified kind.
"""


class Refused(Exception):
    """The request failed, and would fail again."""


class TooLarge(Refused):
    """A smaller request may succeed."""


class Unavailable(Refused):
    """The same request may succeed later; `wait` is how many seconds later, if the endpoint said."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class Busy(Unavailable):
    """The endpoint is there, and asked for a pause."""
