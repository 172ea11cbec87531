"""The changes at a boundary that may matter: not what was added, wrapped, moved or only written differently."""

import json
from collections.abc import Iterator
from itertools import islice

from handoff_trace.analysis.match.cuts import find_cut
from handoff_trace.analysis.match.excerpts import find_excerpt_in, is_edit
from handoff_trace.analysis.match.index import SHORTEST
from handoff_trace.analysis.match.structure import Change, compare
from handoff_trace.analysis.match.words import Haystack, Words
from handoff_trace.model.payloads import Path, as_text, has_unknown, holds, parsed, parts, size, texts
from handoff_trace.spans.payload import Payload, is_unknown

_FIELDS_TRIED = 50


def changes_between(produced: Payload, seen: Payload) -> list[Change]:
    if is_unknown(produced) or is_unknown(seen) or produced == seen:
        return []
    if isinstance(produced, str) != isinstance(seen, str):
        produced, seen = parsed(produced), parsed(seen)
    if holds(seen, produced):
        return []
    changes = [change for change in compare(produced, seen) if change.kind != "added"]
    if len(changes) == 1 and changes[0].kind == "altered" and not changes[0].path:
        return _reshaped(changes[0])
    arrived = Haystack(map(Words, texts(seen) if any(change.path for change in changes) else ()))
    return [change for change in changes if not _moved(change, seen, arrived)]


def _reshaped(change: Change) -> list[Change]:
    """A value that arrived in another form: rendered as text, put into a template, or wrapped in a structure."""
    produced, seen = change.produced, change.seen
    if not isinstance(produced, str) and not isinstance(seen, str):
        return [change]
    if _may_be_whole(produced, seen):
        return []
    arrived = Haystack(map(Words, texts(seen)))
    fields = [(path, part) for path, part in parts(produced) if isinstance(part, str | int | float) and part != ""]
    missing = [(path, part) for path, part in fields if not arrived.holds(Words(as_text(part)).words)]
    if not missing:
        return [] if type(produced) is not type(seen) and isinstance(produced, str | dict | list) else [change]
    return [next(_cuts(change, missing, arrived), change)]


def _may_be_whole(produced: Payload, seen: Payload) -> bool:
    if isinstance(produced, str) and isinstance(seen, str):
        return " ".join(produced.split()) in " ".join(seen.split()) or holds(parsed(seen), produced)
    return has_unknown(produced) or has_unknown(seen)


def _cuts(change: Change, missing: list[tuple[Path, Payload]], arrived: Haystack) -> Iterator[Change]:
    """Of the value as it is written out, and then of each field that did not arrive whole."""
    produced, seen = change.produced, change.seen
    if isinstance(produced, dict | list) and not holds(produced, seen):
        for spelling in (as_text(produced), json.dumps(produced), str(produced), as_text(produced, indent=2)):
            if (cut := find_cut(spelling, seen)) and cut.kept == "head":
                yield Change((), "truncated", spelling, seen)
    for path, part in islice(missing, _FIELDS_TRIED):
        for text in arrived.texts[:_FIELDS_TRIED] if isinstance(part, str) else ():
            if kept := _kept(as_text(part), text):
                yield Change(path, "truncated", part, kept)


def _kept(produced: str, text: Words) -> str | None:
    if len(text.text) >= SHORTEST and find_cut(produced, text.text):
        return text.text
    excerpt = find_excerpt_in(Words(produced), text)
    if excerpt is None or excerpt.sign == "unit" or is_edit(excerpt, text):
        return None
    return excerpt.kept if find_cut(produced, excerpt.kept) else None


def _moved(change: Change, seen: Payload, arrived: Haystack) -> bool:
    """What turns up whole in another place was moved, not lost."""
    if change.kind not in ("dropped", "truncated") or not change.path or (size(change.produced) or 0) < SHORTEST:
        return False
    if isinstance(change.produced, str):
        return arrived.holds(Words(change.produced).words)
    return isinstance(change.path[-1], str) and holds(seen, change.produced)
