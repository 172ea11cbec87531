"""Recording one test in a store of its own, and judging it."""

from pathlib import Path

from handoff_trace import integrations
from handoff_trace.errors import HandoffTraceError
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.recorder import Recorder
from handoff_trace.record.scope import process_run, set_process_run
from handoff_trace.results.gate import require_payloads
from handoff_trace.results.reader import Results
from handoff_trace.results.settings import load_settings
from handoff_trace.runtime import workers
from handoff_trace.store.reader import Store
from handoff_tui.ending import NOTHING_TRACED
from handoff_tui.reports.findings import findings_blocks
from handoff_tui.reports.terminal import as_plain_text


class WatchedTest:
    """The run is the process's for the length of the test, so it takes every thread and event loop."""

    def __init__(self, name: str, folder: Path, project: Path) -> None:
        workers.install()
        integrations.install()
        self._store, self._project = Store(folder), project
        self._run = ProcessRun(Recorder(self._store.folder), name)
        self._before = process_run()
        set_process_run(self._run)

    def stop(self) -> None:
        if process_run() is self._run:
            set_process_run(self._before)
        self._run.end()
        self._run.recorder.seal()

    def verdict(self) -> str | None:
        """Why the test fails, if it does. A test that recorded nothing fails too: it would pass whatever it lost."""
        self.stop()
        try:
            results = Results(self._store, load_settings(self._project))
            if not (summaries := [results.summary(run) for run in results.runs()]):
                return f"no_losses: {NOTHING_TRACED}"
            require_payloads(summaries)
            if not any(summary.losses for summary in summaries):
                return None
            diffs = as_plain_text(findings_blocks(results, summaries)).rstrip()
        except HandoffTraceError as error:
            return f"no_losses: {error}"
        return f"{diffs}\nTo look closer: handoff-trace view --store {self._store.folder}"
