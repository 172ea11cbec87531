"""Pages of outcomes, which stay packed until someone looks at them."""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from handoff_trace.model.findings import Finding
from handoff_trace.results.cache.packing import Packer
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.totals import Totals


@dataclass(frozen=True, slots=True)
class Page:
    # Digests of the code and rules that analysed it, and of its traces.
    key: str
    stamp: str
    totals: Totals
    # Pairs of a trace's stamp and its outcome; and the findings once more, since they are often wanted alone.
    packed_outcomes: bytes
    packed_findings: bytes

    @classmethod
    def of(cls, key: str, stamp: str, stamped: Sequence[tuple[int, Outcome]]) -> "Page":
        outcomes = [outcome for _, outcome in stamped]
        findings = [finding for outcome in outcomes for finding in outcome.findings]
        return cls(key, stamp, Totals.of(outcomes), PACKER.pack(stamped), PACKER.pack(findings))

    def stamped(self) -> tuple[tuple[int, Outcome], ...]:
        stamped: tuple[tuple[int, Outcome], ...] = PACKER.unpack(self.packed_outcomes)
        return stamped

    def findings(self) -> tuple[Finding, ...]:
        findings: tuple[Finding, ...] = PACKER.unpack(self.packed_findings)
        return findings


PACKER = Packer(Page, Outcome)


class PagedOutcomes(Sequence[Outcome]):
    """The outcomes of pages, or only the graded ones. A pass over all of them unpacks every page again."""

    def __init__(self, pages: Sequence[Page], *, only_graded: bool = False) -> None:
        self.pages = [page for page in pages if not only_graded or page.totals.graded]
        sizes = (page.totals.graded if only_graded else page.totals.traces for page in self.pages)
        self._starts = [0, *itertools.accumulate(sizes)]
        self._unpacked = functools.lru_cache(4)(functools.partial(_unpack, self.pages, only_graded))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Outcome]:
        return itertools.chain.from_iterable(map(self._unpacked, range(len(self.pages))))

    @overload
    def __getitem__(self, index: int) -> Outcome: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Outcome]: ...
    def __getitem__(self, index: int | slice) -> Outcome | Sequence[Outcome]:
        if isinstance(index, slice):
            return tuple(self[place] for place in range(len(self))[index])
        place = range(len(self))[index]
        number = bisect.bisect_right(self._starts, place) - 1
        return self._unpacked(number)[place - self._starts[number]]


def _unpack(pages: Sequence[Page], only_graded: bool, number: int) -> list[Outcome]:
    return [outcome for _, outcome in pages[number].stamped() if outcome.scores or not only_graded]
