"""Pages of outcomes, which stay packed until someone looks at them."""

import base64
import bisect
import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, overload

import zstandard

from handoff_trace.results.analysing import Turn
from handoff_trace.results.outcome import Outcome
from handoff_trace.results.totals import Totals
from handoff_trace.store.traces import TracePage

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@dataclass(frozen=True, slots=True)
class Page:
    # Digests of the code and settings that analysed it, and of the code that measured it, if any did.
    key: str
    measured_by: str
    packed_listing: bytes
    # Of the traces that are in a conversation.
    turns: tuple[Turn, ...]
    totals: Totals
    packed_outcomes: bytes

    @property
    def listed(self) -> TracePage:
        """The traces that it was made of."""
        return TracePage(unpack(str, self.packed_listing))

    def outcomes(self) -> list[Outcome]:
        outcomes: list[Outcome] = unpack(list[Outcome], self.packed_outcomes)
        return outcomes


@functools.cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    # Pydantic is slow to load, and the viewer's first screen needs no page.
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(val_json_bytes="base64")
    return TypeAdapter(tuple[kind], config=config)


def pack(value: object) -> bytes:
    """It needs no schema, which is slow to build."""
    from pydantic_core import to_json

    try:
        text = to_json((value,), bytes_mode="base64")
    except ValueError:
        # Half of a surrogate pair, which JSON text cannot hold, becomes a question mark.
        text = json.dumps((value,), ensure_ascii=False, default=_plain).encode(errors="replace")
    # zstandard's result holds on to as much memory as the text took, and a page is kept. The copy is an eighth of that.
    return bytes(memoryview(zstandard.compress(text, 1)))


def unpack(kind: Any, data: bytes) -> Any:
    """Raises ValueError for anything that `pack` did not make."""
    try:
        return _adapter(kind).validate_json(zstandard.decompress(data))[0]
    except zstandard.ZstdError as error:
        raise ValueError("not a packed page") from error


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return {each.name: getattr(value, each.name) for each in fields(value)}


class PagedOutcomes(Sequence[Outcome]):
    """The outcomes of pages, or only the graded ones. A pass over all of them unpacks every page again."""

    def __init__(self, pages: Sequence[Page], *, only_graded: bool = False) -> None:
        self.pages = [page for page in pages if not only_graded or page.totals.graded_traces]
        sizes = (page.totals.graded_traces if only_graded else len(page.totals.trace_ids) for page in self.pages)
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
    return [outcome for outcome in pages[number].outcomes() if outcome.scores or not only_graded]
