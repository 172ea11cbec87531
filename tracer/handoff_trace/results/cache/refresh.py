"""Bringing a run's pages up to date by analysing only the traces that are new or have grown."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from handoff_trace.model.trace import Acceptance
from handoff_trace.results.cache.files import CODE, PageFiles, digest
from handoff_trace.results.cache.pages import Page
from handoff_trace.results.entry import analyse_spans
from handoff_trace.results.outcome import Outcome, outcome_of
from handoff_trace.store.reader import Store

# By run id and page number. It spares a poll the files, and stands in for them where they cannot be written.
_in_memory: WeakKeyDictionary[Store, dict[tuple[str, int], Page]] = WeakKeyDictionary()


def current_pages(store: Store, run_id: str, rules: Sequence[Acceptance], progress: Callable[[], object]) -> list[Page]:
    key = digest(f"{CODE} {rules!a}".encode())
    files, kept = PageFiles(store.folder, run_id), _in_memory.setdefault(store, {})

    def best(number: int, stamp: str) -> Page | None:
        """The page with that stamp if there is one; else any that the same code and rules made."""
        page = kept.get((run_id, number))
        if page and (page.key, page.stamp) == (key, stamp):
            return page
        return next((each for each in (files.load(number), page) if each and each.key == key), None)

    pages: list[Page] = []
    # As a trace grows, its neighbours can move to the next page.
    carried: dict[tuple[str, int], Outcome] = {}
    for number, listed in enumerate(store.index(run_id)):
        stamp = digest(listed.text.encode())
        page = best(number, stamp)
        if page is None or page.stamp != stamp:
            before = {(outcome.trace_id, mark): outcome for mark, outcome in page.stamped()} if page else {}
            outcomes, carried = carried | before, before
            entries = listed.entries()
            missing = [entry for entry in entries if (entry.id, entry.stamp) not in outcomes]
            for entry, spans in zip(missing, store.fetch(run_id, missing), strict=True):
                progress()
                if spans:
                    outcomes[entry.id, entry.stamp] = outcome_of(analyse_spans(spans, rules))
            stamped = [(e.stamp, outcomes[e.id, e.stamp]) for e in entries if (e.id, e.stamp) in outcomes]
            # Traces are missing if the run is being deleted, or if the database has just been taken.
            is_whole = len(stamped) == len(entries)
            page = Page.of(key, stamp if is_whole else "", stamped)
            if is_whole:
                files.save(number, page)
        kept[run_id, number] = page
        pages.append(page)
    return pages
