"""What is said of a prompt's sources, and which colour each has, alike in the viewer and the web page."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from handoff_trace.model.findings import Analysis
from handoff_trace.model.ledger import Value
from handoff_trace.model.trace import Call
from handoff_trace.phrases import counted
from handoff_trace.results.prompts import source_of, tokens_of

COLOURS = 7


def colours_of(analyses: Iterable[Analysis]) -> dict[str, int]:
    """By source, the number of its colour, which is the same in every prompt. The program's own wording has none."""
    ledgers = [analysis.ledger for analysis in analyses]
    # Colours repeat once they run out, so those that reached a prompt choose first.
    prompted = (edge.value for ledger in ledgers for edge in ledger.edges if edge.hop != "received")
    sources = dict.fromkeys(map(source_of, chain(prompted, *(ledger.values for ledger in ledgers))))
    return {source: number % COLOURS for number, source in enumerate(sources)}


def amount(call: Call, chars: int, sizes: Counter[str]) -> str:
    """In tokens, or in characters where those are unknown."""
    return f"{chars:,}" if (tokens := tokens_of(call, chars, sizes)) is None else f"≈{tokens:,}"


def unit_of(call: Call) -> str:
    return "characters" if tokens_of(call, 0, Counter()) is None else "tokens"


def cut_note(chars: int) -> str:
    return f"✂ {counted(chars, 'character')} cut"


def gist(value: Value, most: int = 200) -> str:
    text = " ".join(value.text[:most].split()) + "…" * (len(value.text) > most)
    return f"{value.key}: {text}" if value.key else text


def doubts_about(call: Call) -> Iterator[str]:
    if call.rebuilt:
        yield "Rebuilt from a transcript: the request was not recorded, and may have held more or less."
    elif call.partial:
        yield "The model saw more than was recorded."
    if not call.messages:
        yield "Its prompt was not recorded."
