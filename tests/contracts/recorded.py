"""Recording a function as one task, and reading back its analysis."""

import contextlib

import handoff_trace as ht
from handoff_trace.results.reader import Results
from handoff_trace.store.reader import Store


def analysed(function, *, fails_with=None):
    with ht.run("test") as run, contextlib.suppress(fails_with or ()), ht.task("one"):
        function()
    results = Results(Store())
    (analysis,) = results.analyses(results.select([run.id])[0])
    return analysis
