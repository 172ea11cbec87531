"""Markers such as "[truncated]", and JSON that breaks off. Both tell of a cut where nothing was recording."""

from collections.abc import Iterator
from dataclasses import replace

from handoff_trace.analysis.lineage.fates import Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.places import Place
from handoff_trace.analysis.lineage.values import Piece
from handoff_trace.analysis.match.cuts import telling_marker
from handoff_trace.analysis.match.excerpts import open_brackets
from handoff_trace.model.reply_json import opens_json
from handoff_trace.model.trace import Call


def markers(flow: Flow, links: Links) -> Iterator[Fate]:
    told: set[object] = set()
    for place in flow.places:
        for piece in place.fresh if place.hop == "prompted" else ():
            if piece.cuts or not ((marker := telling_marker(piece.words.text)) or _breaks_off(piece)):
                continue
            origin = _origin(flow, piece)
            again = (origin.value.producer, place.consumer.name)
            # Where it is a part of a text that was recorded, what became of that text is known.
            if any(not run.is_whole and flow.pieces[run.source].author == "tool" for run in origin.runs):
                continue
            if origin.author in ("user", "model", "instructions") or not told.isdisjoint((origin.words, again)):
                continue
            told.add(origin.words)
            if place.current:
                told.add(again)
                yield _fate(links, origin, place, marker or "")


def _breaks_off(piece: Piece) -> bool:
    text = piece.words.text
    return bool(piece.value.tool) and opens_json(text) and open_brackets(text) > 0 and text.rstrip()[-1] not in "]}"


def _origin(flow: Flow, piece: Piece) -> Piece:
    """The innermost text that has the marker."""
    inner = [run.source for run in piece.runs if run.is_whole and telling_marker(run.source.text)]
    return flow.pieces[min(inner, key=lambda words: len(words.text))] if inner else piece


def _fate(links: Links, origin: Piece, place: Place, marker: str) -> Fate:
    value, text = origin.value, origin.words.text
    at = place.consumer if isinstance(value.node, Call) else value.node
    route = links.absent(replace(value.write, value=text), place, at, seen=text, key=value.key)
    route = replace(route, noun="result" if value.tool else "output")
    return Fate(outcome="part", how="marked", route=route, produced=text, seen=marker)
