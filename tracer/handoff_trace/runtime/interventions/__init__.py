"""What `exec` and `ablate` ask of a traced process, beyond recording it. It needs nothing installed there."""

import os
import sys

from handoff_trace.record.imports import when_imported

# The file of `Instructions` that the process is to follow.
INSTRUCTIONS_VARIABLE = "HANDOFF_TRACE_INSTRUCTIONS"


def install() -> None:
    """Called as each Python under `exec` starts. Most have no instructions and run no tests, and load nothing more."""
    when_imported("_pytest.config", _watch_tests)
    if path := os.environ.get(INSTRUCTIONS_VARIABLE):
        from handoff_trace.integrations import signing
        from handoff_trace.record import intervention
        from handoff_trace.runtime.interventions.following import Following
        from handoff_trace.runtime.interventions.instructions import Instructions

        intervention.for_process = following = Following(Instructions.load(path))
        if following.is_experiment:
            when_imported("botocore.auth", signing.install)
            following.lift_cuts()
            sys.addaudithook(following.note_file)


def _watch_tests(config: object) -> None:
    vars(config)["default_plugins"] += (f"{__name__}.tests",)
