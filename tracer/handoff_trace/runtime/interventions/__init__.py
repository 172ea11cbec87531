"""What `exec` and `ablate` ask of a traced process, beyond recording it."""


def install() -> None:
    """Called as each Python under `exec` starts."""
