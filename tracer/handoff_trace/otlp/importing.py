"""Storing what files, folders, standard input and Jaeger URLs hold, each span once."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from handoff_trace import transcripts
from handoff_trace.errors import ServiceError
from handoff_trace.otlp.masking import masker
from handoff_trace.otlp.read.formats import KNOWN, read_records, transcript_format
from handoff_trace.otlp.read.records import BadRecord, Incoming, OtherSignal, Unread, derive_run_id, place_in_run
from handoff_trace.otlp.read.sources import STDIN, files_in, is_url, opened
from handoff_trace.otlp.urls import shown
from handoff_trace.otlp.weight import batches
from handoff_trace.phrases import counted
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span
from handoff_trace.store.doubles import Doubles, first_traces
from handoff_trace.store.journal import Journal
from handoff_trace.store.reader import Store

_BATCH_BYTES = 24 * 2**20
_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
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
        job.add_transcripts()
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
        self._mask = masker(keep_secrets, self.journal.recall)
        # Transcripts are read last and together, since one may hold another's sub-agent or its saved output.
        self._transcripts: dict[Path, transcripts.Format] = {}
        self._named: list[Path] = []
        self._skipped: list[str] = []

    def add(self, source: str) -> None:
        if source != STDIN and os.path.isdir(source):  # noqa: PTH112 - it may be too long for a path
            self._add_folder(Path(source))
            return
        name = "standard input" if source == STDIN else shown(source)
        is_file = source != STDIN and os.path.isfile(source)  # noqa: PTH113
        try:
            with self._opened(source, name) as file:
                if (found := transcript_format(file)) is None:
                    self._store_all(self._spans(read_records(file), name))
                elif is_file:
                    self._transcripts[Path(source)] = found
                else:
                    # A pipe can be read only once.
                    self._store_transcripts({Path(name): found}, transcripts.Files((), lambda _: _rewound(file)))
        except BadRecord as error:
            self._report(name, str(error))
        except ServiceError as error:
            if not is_url(source):
                raise
            self.unreachable = True
            self.problems.append(str(error))

    def add_transcripts(self) -> None:
        if self._transcripts:
            files = transcripts.Files(self._named, lambda path: opened(path, lambda _: None))
            self._store_transcripts(self._transcripts, files)

    def _opened(self, source: str | Path, name: str) -> AbstractContextManager[IO[bytes]]:
        return opened(source, lambda damage: self._report(name, damage))

    def _report(self, name: str, reason: str) -> None:
        self.bad += 1
        self.problems.append(f"{name}: {reason}.")

    def _add_folder(self, folder: Path) -> None:
        paths, found, others = files_in(folder), 0, 0
        self._named += paths
        for path in paths:
            if _JSON_SUFFIXES.isdisjoint(path.suffixes) or not path.stat().st_size:
                continue
            try:
                with self._opened(path, str(path)) as file:
                    if kind := transcript_format(file):
                        self._transcripts[path] = kind
                found, others = found + bool(kind), others + (not kind)
            except BadRecord as error:
                self._report(str(path), str(error))
        if not found:
            self.problems.append(
                f"{folder}: no transcript was found in this folder. Import reads {transcripts.KNOWN} from one. "
                f"For files of spans, name them, such as {folder / '*.json'}."
            )
        elif others:
            self._skipped.append(f"Left out {counted(others, 'JSON file')} in {folder} that hold no transcript.")

    def _store_transcripts(self, formats: dict[Path, transcripts.Format], files: transcripts.Files) -> None:
        before = self.stored + self.known
        try:
            self._store_all(transcripts.read_transcripts(formats, files), may_be_forks=True)
        except BadRecord as error:
            self.problems.append(f"A transcript changed while it was imported: {error}. Import it again.")
        if self.stored + self.known == before:
            self.problems.append(f"{', '.join(map(str, list(formats)[:3]))}: no model's reply was found.")
        if files.unknown:
            kinds = ", ".join(kind[:40] for kind, _ in files.unknown.most_common(5))
            self._skipped.append(f"Skipped {counted(files.unknown.total(), 'row')} of an unknown type ({kinds}).")
        if files.damaged:
            path, lines = next(iter(files.damaged.items()))
            count = counted(sum(map(len, files.damaged.values())), "damaged line")
            self._skipped.append(f"Skipped {count}, starting with line {min(lines)} of {path}.")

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
        return " ".join([*parts, *self._skipped])

    def _spans(self, records: Iterable[Incoming], name: str) -> Iterator[Span]:
        good = bad = 0
        first = len(self.problems)
        for record in records:
            if isinstance(record, OtherSignal):
                self.other_signals += 1
            elif isinstance(record, Unread):
                bad += 1
                if bad <= _PROBLEMS_SHOWN:
                    self.problems.append(f"{name}{', ' if record.place else ''}{record.place}: {record.reason}.")
                if bad >= _HOPELESS and not good:
                    break
            else:
                good += 1
                yield record
        self.bad += bad
        if not good:
            # One example says enough about a file of another kind.
            del self.problems[first + 1 :]
            self.problems.append(f"{name}: no span was found in it, and it is no transcript. Import reads {KNOWN}.")
        elif bad > _PROBLEMS_SHOWN:
            self.problems.append(f"{name}: {counted(bad - _PROBLEMS_SHOWN, 'more bad record')}.")

    def _store_all(self, spans: Iterable[Span], *, may_be_forks: bool = False) -> None:
        own_run = ""
        for batch in batches(spans, _BATCH_BYTES):
            # From the first trace, so that a file that has grown since its last import adds to the same run.
            own_run = own_run or next((derive_run_id(span.trace_id) for span in batch if not span.run_id), "")
            # Each look-up reads whatever is not folded yet.
            self.store.fold(wait=5.0)
            if may_be_forks:
                self._leave_copies_uncounted(batch)
            self._store(batch, own_run)
            batch.clear()

    def _leave_copies_uncounted(self, batch: list[Span]) -> None:
        """A fork that begins in the middle of another transcript has a trace of its own, with copies of some calls."""
        calls = [(at, span) for at, span in enumerate(batch) if span.attributes[keys.KIND] == "llm"]
        traces = self.store.read(lambda connection: first_traces(connection, [span.span_id for _, span in calls]))
        for at, span in calls:
            if traces.setdefault(span.span_id, span.trace_id) != span.trace_id:
                batch[at] = replace(span, attributes={**span.attributes, keys.LLM_UNCOUNTED: True})

    def _store(self, batch: list[Span], own_run: str) -> None:
        rows = self.store.read(lambda connection: self._doubles.look_up(connection, batch))
        if self.store.partial:
            raise ServiceError(
                f"The import stopped after {counted(self.stored, 'span')}, because what is already stored "
                f"cannot be read. {self.store.obstacle or ''}"
            )
        ends = {(trace_id, span_id): (run_id, end) for trace_id, span_id, run_id, end in rows}
        run_of = {span.trace_id: span.run_id for span in batch if span.run_id} | {row[0]: row[2] for row in rows}
        to_write = []
        for span in batch:
            run_id, end = ends.get((span.trace_id, span.span_id), ("", None))
            is_new = not run_id or (span.end_ns or 0) > (end or 0)
            run_id = run_id or span.run_id or run_of.get(span.trace_id, own_run)
            place_in_run(span, run_id)
            ends[span.trace_id, span.span_id] = run_id, span.end_ns if is_new else end
            self.known += not is_new
            # One span of a known run is written again. Folding drops it, and notes that this import holds the run.
            if is_new or run_id not in self.runs:
                to_write.append((span, is_new))
                self.runs[run_id] = None
        self._write(to_write)

    def _write(self, to_write: list[tuple[Span, bool]]) -> None:
        """Each span comes with whether it is new."""
        masked = [self._mask(span) for span, _ in to_write]
        self.journal.append(masked)
        self.stored += sum(is_new for _, is_new in to_write)
        changed = (new is not old and new != old for new, (old, is_new) in zip(masked, to_write, strict=True) if is_new)
        self.masked += sum(changed)


def _rewound(file: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    file.seek(0)
    return nullcontext(file)
