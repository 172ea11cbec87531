"""Storing the spans of files, standard input and Jaeger URLs, each span once."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handoff_trace.errors import ServiceError
from handoff_trace.otlp.masking import masker
from handoff_trace.otlp.phrases import counted
from handoff_trace.otlp.read.formats import KNOWN
from handoff_trace.otlp.read.records import OtherSignal, Unread, derive_run_id, place_in_run
from handoff_trace.otlp.read.sources import STDIN, read_source
from handoff_trace.otlp.urls import shown
from handoff_trace.otlp.weight import weight
from handoff_trace.spans.span import Span
from handoff_trace.store.doubles import Doubles
from handoff_trace.store.journal import Journal
from handoff_trace.store.reader import Store

_BATCH_BYTES = 24 * 2**20
_PROBLEMS_SHOWN = 10
# A source with this many bad records and no good one is some other kind of file.
_HOPELESS = 1000


@dataclass(frozen=True, slots=True)
class Imported:
    # Every run that the sources hold spans of, new or not. Commands without a RUN now take these.
    run_ids: tuple[str, ...]
    stored: int
    # What was stored, in words.
    sentence: str
    # What was not, each naming its file and place.
    problems: tuple[str, ...]
    # Whether a URL could not be fetched, which is a service's failure and not the input's.
    unreachable: bool = False


def import_sources(store: Store, sources: Sequence[str], *, keep_secrets: bool = False) -> Imported:
    """Import paths, "-" and URLs as one recording. Bad input is reported in the result, and the rest is stored."""
    job = _Import(store, keep_secrets)
    try:
        for source in sources:
            job.add(source)
    except OSError as error:
        raise ServiceError(
            f"{store.folder} cannot be written ({error.strerror}). {counted(job.stored, 'span')} were stored. "
            "Make room there and import again, or pass --store DIR."
        ) from None
    finally:
        job.journal.close()
    store.fold(wait=5.0)
    return Imported(tuple(job.runs), job.stored, job.sentence(), tuple(job.problems), job.unreachable)


class _Import:
    def __init__(self, store: Store, keep_secrets: bool) -> None:
        self.store, self.journal = store, Journal(store.folder)
        self.runs: dict[str, None] = {}
        self.stored = self.known = self.bad = self.masked = self.other_signals = 0
        self.problems: list[str] = []
        self.unreachable = False
        self._doubles = Doubles()
        self._mask = masker(keep_secrets)

    def add(self, source: str) -> None:
        own_run = ""
        for batch in self._batches(source):
            # From the first trace, so that a file that has grown since its last import adds to the same run.
            own_run = own_run or next((derive_run_id(span.trace_id) for span in batch if not span.run_id), "")
            self._store(batch, own_run)

    def sentence(self) -> str:
        runs = list(self.runs)
        where = f"run {runs[0]}" if len(runs) == 1 else f"{len(runs):,} runs"
        where += f" ({', '.join(runs)})" if 1 < len(runs) <= 5 else ""
        known = f"{counted(self.known, 'span')} {'was' if self.known == 1 else 'were'} already"
        if self.stored:
            parts = [f"Stored {counted(self.stored, 'span')} in {where}" + (f"; {known} there." if self.known else ".")]
        else:
            parts = [f"Stored nothing new: {known} in {where}." if self.known else "Stored nothing."]
        if self.masked:
            parts.append(f"Masked secrets in {counted(self.masked, 'span')}.")
        if self.bad and runs:
            parts.append(f"{counted(self.bad, 'record')} could not be read.")
        if self.other_signals:
            parts.append(f"Left out {counted(self.other_signals, 'record')} of logs, metrics or other output.")
        return " ".join(parts)

    def _batches(self, source: str) -> Iterator[list[Span]]:
        name = "standard input" if source == STDIN else shown(source)
        batch: list[Span] = []
        size = good = bad = 0
        first = len(self.problems)
        try:
            for record in read_source(source):
                if isinstance(record, OtherSignal):
                    self.other_signals += 1
                elif isinstance(record, Unread):
                    bad += 1
                    if bad <= _PROBLEMS_SHOWN:
                        self.problems.append(f"{name}{', ' if record.place else ''}{record.place}: {record.reason}.")
                    if bad >= _HOPELESS and not good:
                        break
                else:
                    batch.append(record)
                    good, size = good + 1, size + weight(record)
                    if size >= _BATCH_BYTES:
                        yield batch
                        batch.clear()
                        size = 0
        except ServiceError as error:
            self.unreachable = True
            self.problems.append(str(error))
            return
        self.bad += bad
        if not good:
            # One example says enough about a file of another kind.
            del self.problems[first + 1 :]
            if source == STDIN or os.path.isfile(source) or not bad:  # noqa: PTH113 - it may be too long for a path
                self.problems.append(f"{name}: no span was found in it. Import reads {KNOWN}.")
        elif bad > _PROBLEMS_SHOWN:
            self.problems.append(f"{name}: {counted(bad - _PROBLEMS_SHOWN, 'more bad record')}.")
        if batch:
            yield batch

    def _store(self, batch: list[Span], own_run: str) -> None:
        # Each look-up reads whatever is not folded yet.
        self.store.fold(wait=5.0)
        rows = self.store.read(lambda connection: self._doubles.look_up(connection, batch))
        if self.store.partial:
            raise ServiceError(
                f"The import stopped after {counted(self.stored, 'span')}, because what is already stored "
                f"cannot be read. {self.store.obstacle or ''}"
            )
        present = {(trace_id, span_id): (run_id, ended) for trace_id, span_id, run_id, ended in rows}
        run_of = {span.trace_id: span.run_id for span in batch if span.run_id} | {row[0]: row[2] for row in rows}
        to_write = []
        for span in batch:
            run_id, ended = present.get((span.trace_id, span.span_id), ("", False))
            is_new = not run_id or (not ended and span.end_ns is not None)
            run_id = run_id or span.run_id or run_of.get(span.trace_id, own_run)
            place_in_run(span, run_id)
            present[span.trace_id, span.span_id] = run_id, ended or span.end_ns is not None
            self.known += not is_new
            # One span of a known run is written again. Folding drops it, and notes that this import holds the run.
            if is_new or run_id not in self.runs:
                to_write.append((span, is_new))
                self.runs[run_id] = None
        masked = [self._mask(span) for span, _ in to_write]
        self.journal.append(masked)
        self.stored += sum(is_new for _, is_new in to_write)
        self.masked += sum(is_new and new is not old for new, (old, is_new) in zip(masked, to_write, strict=True))
