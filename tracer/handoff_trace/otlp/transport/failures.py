"""How one request can fail, alike over HTTP and gRPC."""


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
