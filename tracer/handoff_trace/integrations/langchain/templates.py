"""What a prompt template passes over in silence: an argument without a place, and a place without an argument."""

import linecache
import re
from difflib import get_close_matches
from typing import Any

from handoff_trace.integrations.hooking import kinds_of
from handoff_trace.record.callers import user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope, current
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.record.watch.buffer import ACCEPTED
from handoff_trace.spans import keys

_FIELD = re.compile(r"\{[^{}]*\}")


def read_template(chain: object) -> tuple[str, set[str]] | None:
    """Of the template that a chain begins with: its longest stretch of fixed words, and the names that it takes."""
    template: Any = vars(chain).get("first") if "RunnableSequence" in kinds_of(chain) else chain
    if "BasePromptTemplate" not in kinds_of(template):
        return None
    parts = [getattr(each, "prompt", each) for each in getattr(template, "messages", [template])]
    texts = (getattr(part, "template", None) or getattr(part, "content", None) for part in parts)
    stretches = (each for text in texts if type(text) is str for each in _FIELD.split(text))
    names = {*template.input_variables, *template.optional_variables, *template.partial_variables}
    return max(stretches, key=len, default=""), names


@guarded
def note_unfilled(template: Any, given: Any) -> None:
    """The template has `("placeholder", "{chat_history}")`, and is given `{"history": [...]}`."""
    optional, parent = getattr(template, "optional_variables", None), current()
    if not optional or type(given) is not dict or not isinstance(parent, Scope):
        return
    # An agent's scratchpad is empty until it has called a tool.
    empty = (key for key in optional if key not in given and key != "agent_scratchpad")
    asked = next((key for key in empty if not template.partial_variables.get(key)), None)
    taken = {*template.input_variables, *optional}
    spare = {key: value for key, value in given.items() if key not in taken and _is_history(value)}
    # An empty place for examples says nothing of a history that the template has no use for.
    if asked and get_close_matches(asked, spare, cutoff=0.5):
        source = user_source()
        accepted = ACCEPTED.search(linecache.getline(source.get(keys.FILE, ""), source.get(keys.LINE, 0)))
        about = {keys.WATCH_OPERATION: "unnamed_key", keys.KEY: asked, **source}
        about |= {keys.WATCH_ACCEPTED: accepted[1]} if accepted else {}
        sides = payload_attributes(keys.PRODUCED, spare) | payload_attributes(keys.SEEN, [])
        remark = Scope("remark", "template", parent, loose=True)
        remark.add_event(keys.WATCH_EVENT, about | sides)
        remark.end()


def _is_history(value: object) -> bool:
    return type(value) is list and len(value) > 1 and "BaseMessage" in kinds_of(value[0])
