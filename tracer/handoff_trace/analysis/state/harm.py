"""Whether a write that vanished unread mattered.

That it vanished is established by comparing values. What is here only ever lowers a loss to a note, for writes that
programs make without meaning any node to read them: placeholders, and reports of progress for whoever is watching.
"""

import re

from handoff_trace.analysis.diff.values import is_conversation
from handoff_trace.analysis.state.ledger import Harm, Part
from handoff_trace.analysis.state.values import is_blank, is_number, items_of, text_length
from handoff_trace.spans.payload import Payload

# Text shorter than this may be a label or a stand-in.
_SUBSTANTIAL = 40
_PROGRESS_KEY = re.compile(
    r"(?:^|[_.])(?:status(?:es)?|state|stage|phase|step|progress|current|last|latest|recent|active|next|sender|speaker"
    r"|timestamp|heartbeat|elapsed|at)(?:$|[_.])",
    re.IGNORECASE,
)
_BAD_NEWS = re.compile(r"(?i)fail|error|reject|block|denied|invalid|unsafe|abort|escalat|flagged|hold|warn|missing")
_ABSENCE = re.compile(r"[(\[<]|(?:no|not|nothing|a?waiting|to be|default|sorry|placeholder|todo)\b", re.IGNORECASE)
_HISTORY_KEY = re.compile(r"messages|history|conversation|chat|turns|dialog|transcript|window|memory", re.IGNORECASE)
_STAND_IN = re.compile(
    r"[-\s.?_(\[<]*(?:pending|unknown|unset|undecided|none|null|n/?a|todo|tb[dc]|new|init\w*|start\w*|queued|running"
    r"|default|in.progress|placeholder.*|(?:no|not|nothing) .*yet)?[-\s.?_)\]>]*",
    re.IGNORECASE,
)


def vanished(key: str, part: Part, piece: Payload) -> Harm:
    actor = part.actor
    if is_stand_in(piece):
        return "no"
    if actor.name is None:
        # Callers fill a state with defaults for the nodes to replace.
        if isinstance(piece, str):
            real = (len(piece.split()) > 3 or len(piece) >= _SUBSTANTIAL) and not _ABSENCE.match(piece)
            return "if_read" if real and not _PROGRESS_KEY.search(key) else "no"
        least = _SUBSTANTIAL // 3 if isinstance(piece, list) else _SUBSTANTIAL
        return "if_read" if is_conversation(piece) or text_length(piece) >= least else "no"
    root = re.split(r"[.\[]", key)[0]
    others = [value for name, value in actor.wrote.items() if name != root]
    if is_number(piece) and not piece and any(is_blank(value) or value == 0 for value in others):
        return "no"
    if any(piece == value or (isinstance(value, list) and piece in items_of(value)) for value in others):
        # It also went to a key that keeps it, such as a history beside the latest value.
        return "no"
    if _PROGRESS_KEY.search(key) or piece == actor.name:
        ongoing = isinstance(piece, str) and (piece == actor.name or re.match(r"\w+ing\b", piece))
        if isinstance(piece, str) and _BAD_NEWS.search(piece):
            return "if_read"
        weighty = text_length(piece) >= _SUBSTANTIAL
        return "no" if ongoing or is_number(piece) or (others and not weighty) else "if_read"
    return "if_read" if others and text_length(piece) < _SUBSTANTIAL else "yes"


def is_history(key: str, items: Payload) -> bool:
    """Whether a list is of the sort that programs keep only the latest of."""
    return is_conversation(items) or bool(_HISTORY_KEY.search(key))


def is_stand_in(value: Payload) -> bool:
    return is_blank(value) or (isinstance(value, str) and len(value) < 200 and bool(_STAND_IN.fullmatch(value)))
