"""A node passed on only a stretch of a text or list that it had been given."""

import re
from collections.abc import Sequence

from handoff_trace.analysis.diff import Change, Cut, compare, find_cut, format_path, holds
from handoff_trace.analysis.diff.values import texts
from handoff_trace.analysis.state.harm import is_history
from handoff_trace.analysis.state.ledger import Actor, Harm, Incident, Part
from handoff_trace.analysis.state.values import mark, owner
from handoff_trace.spans.masks import is_alnum
from handoff_trace.spans.payload import Payload

_KEPT = {"head": "first", "tail": "last", "ends": "first and last", "middle": "middle"}
# Removing less than this, or less than this share, between words is an edit: a label, a fence, a signature.
_EDIT_CHARS, _EDIT_SHARE = 24, 0.25


def cut_in_place(key: str, parts: Sequence[Part], old: Payload, new: Payload, cutter: Actor) -> Incident | None:
    """The key was written again with less of its value."""
    changes = _changes(old, new)
    judged = [(change, _harm(change, cutter, key)) for change in changes]
    kept = [(change, harm) for change, harm in judged if harm]
    if not kept:
        return None
    change, harm = next((pair for pair in kept if pair[1] != "no"), kept[0])
    incident = _incident(key, parts, old, new, change, cutter, harm)
    if len(kept) > 1:
        incident.message += f" It cut {len(kept)} of its parts in all."
    return incident


def cut_copy(key: str, parts: Sequence[Part], old: Payload, new: Payload, cutter: Actor) -> Incident | None:
    """A stretch of the key's text was put somewhere else: under another key, in a Send, or in a subgraph's input."""
    if not (isinstance(old, str) and isinstance(new, str) and parts and 12 <= len(new) < len(old)):
        return None
    cut = find_cut(old, new)
    if cut is None or _rest_moved(old, cut, cutter, None):
        return None
    # Taking a title, a first sentence or a quotation is picking a field. A limit on length shows in where it falls.
    limited = _splits_word(old, cut) or (cut.chars >= 30 and (cut.chars % 10 == 0 or len(new) > cut.chars))
    if not limited:
        return None
    return _incident(key, parts, old, new, Change((), "truncated", old, new), cutter, "yes")


def _changes(old: Payload, new: Payload) -> list[Change]:
    if type(old) is not type(new) or not new:
        return []
    if isinstance(old, str):
        return [Change((), "truncated", old, new)] if find_cut(old, new) else []
    if isinstance(old, list) and _stretch(old, new) is not None:
        return [Change((), "truncated", old, new)]
    if not isinstance(old, list | dict):
        return []
    cuts = [change for change in compare(old, new) if change.kind == "truncated"]
    return [c for c in cuts if type(c.produced) is type(c.seen) and _changes_alone(c.produced, c.seen)]


def _changes_alone(old: Payload, new: Payload) -> bool:
    return (
        bool(find_cut(old, new)) if isinstance(old, str) else isinstance(old, list) and _stretch(old, new) is not None
    )


def _stretch(old: list[Payload], new: list[Payload]) -> int | None:
    """Where the new list starts in the old one, if it is a shorter stretch of it."""
    starts = range(len(old) - len(new) + 1) if 0 < len(new) < len(old) else ()
    return next((at for at in starts if old[at] == new[0] and old[at : at + len(new)] == new), None)


def _harm(change: Change, cutter: Actor, key: str) -> Harm | None:
    """None when nothing is missing after all."""
    old, new = change.produced, change.seen
    if isinstance(old, str):
        cut = find_cut(old, new)
        if cut is None or _rest_moved(old, cut, cutter, key):
            return None
        lost = len(old) - cut.chars
        small = lost < _EDIT_CHARS or (lost < _EDIT_SHARE * len(old) and _at_sentence_edges(old, cut))
        # A limit on length is no edit, however little it takes.
        small &= not (cutter.caps and cut.kept == "head" and (cut.chars % 10 == 0 or not _at_sentence_edges(old, cut)))
        unwrapped = old.lstrip().startswith("<think>") and "</think>" not in new and cut.kept == "tail"
        return "no" if (small or unwrapped) and not _splits_word(old, cut) else "yes"
    at = _stretch(old, new) or 0
    remaining = set(map(mark, new))
    gone = [item for item in old[:at] + old[at + len(new) :] if mark(item) not in remaining]
    elsewhere = [value for name, value in cutter.wrote.items() if name != key]
    if not gone or all(holds(elsewhere, item) for item in gone):
        return None
    if is_history(key, old) and at + len(new) == len(old):
        return "no"
    # With no limit in its code, the node worked a queue, or ran a filter that happened to fall this way.
    if not cutter.caps:
        return None if len(old) - len(new) == 1 else "no"
    summarised = any(isinstance(value, str) and len(value) >= _EDIT_CHARS for value in elsewhere)
    return "no" if summarised else "if_read"


def _lost(old: str, cut: Cut) -> list[str]:
    edges = [0, *(edge for span in cut.ranges for edge in span), len(old)]
    return [old[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _rest_moved(old: str, cut: Cut, cutter: Actor, key: str | None) -> bool:
    elsewhere = texts([value for name, value in cutter.wrote.items() if name != key and (key or value != old)])
    pieces = [piece.strip(" \n\t.,;:") for piece in _lost(old, cut)]
    return all(not piece or any(piece in text for text in elsewhere) for piece in pieces)


def _inner_edges(old: str, cut: Cut) -> list[int]:
    return [edge for span in cut.ranges for edge in span if 0 < edge < len(old)]


def _splits_word(old: str, cut: Cut) -> bool:
    return any(is_alnum(old[edge - 1 : edge + 1]) for edge in _inner_edges(old, cut))


def _at_sentence_edges(old: str, cut: Cut) -> bool:
    return all(re.search(r"[.!?:\n]", old[max(edge - 2, 0) : edge + 1]) for edge in _inner_edges(old, cut))


def _incident(
    key: str, parts: Sequence[Part], old: Payload, new: Payload, change: Change, cutter: Actor, harm: Harm
) -> Incident:
    whole, rest = change.produced, change.seen
    cut = find_cut(whole, rest) if isinstance(whole, str) else None
    if cut:
        unit, kept, end, gone = "characters", cut.chars, _KEPT[cut.kept], whole
    else:
        at = _stretch(whole, rest) or 0
        unit, kept, gone = "items", len(rest), whole[0] if at else whole[-1]
        end = "first" if not at else "last" if at + kept == len(whole) else "middle"
    part, path = owner(parts, gone, change.path), format_path(key, change.path) or key
    return Incident(
        kind="truncated",
        harm=harm,
        key=key,
        path=path,
        part=part,
        writes=[part if part.value == old else Part(part.actor, old)],
        seen=new,
        piece=whole,
        arrived=rest,
        headline=f"cut to {kept:,} {unit}",
        message=f"{cutter.label} passed on only the {end} {kept:,} of {len(whole):,} {unit} "
        f"of {part.actor.owns(path)}.",
        effect="got the cut value.",
        fix=f"Remove the limit in {cutter.label}, or keep the whole value under a key that the next node reads.",
        boundary=cutter.name,
        source=cutter.source,
    )
