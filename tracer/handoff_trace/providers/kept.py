"""The histories that servers keep for this process, so that a call which goes on from one can be shown whole."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from handoff_trace.providers import APIS
from handoff_trace.providers.api import ModelReply, OnServer
from handoff_trace.providers.messages import Json, parts_of
from handoff_trace.providers.parsing import parse_body

_MOST = 1000
# The fields for instructions, in the APIs whose prompt is an "input".
_INSTRUCTIONS = {field for api in APIS.values() if api.history == "input" for field in api.system}
_CONVERSATIONS = re.compile(r"/conversations(?:/(?P<id>[^/]+)/items)?$")


@dataclass(frozen=True, slots=True)
class History:
    # The id of its latest reply, and whatever stands for the trace which that is in.
    reply_id: str | None = None
    trace: object = None
    messages: Sequence[Json] = ()
    # The server holds more of it than passed here.
    is_partial: bool = False


# By the id of a reply, or of a conversation.
_histories: dict[str, History] = {}
# For each conversation that was created and is not used yet, whether it was created with items.
_created: deque[bool] = deque(maxlen=_MOST)


def history_before(asked: OnServer) -> History:
    """What the server puts in front of a request's own messages."""
    if known := _histories.get(asked.previous or asked.conversation or ""):
        return known
    if asked.conversation and _created:
        # Its id was in a reply that is no model's, which is not read. So it is taken for one of those created here.
        is_partial = any(_created)
        _created.popleft()
        return _histories.setdefault(asked.conversation, History(is_partial=is_partial))
    return History(asked.previous, is_partial=bool(asked.previous or asked.conversation))


def instructions_in(request: object, roles: Iterable[str]) -> int:
    """How many of a prompt's first messages the server forgets once it has replied.

    It forgets the request's own field for instructions, and keeps a system message that is an item of the input.
    Where the request is unknown, every system message at the start is taken for that field.
    """
    leading = len(list(takewhile("system".__eq__, roles)))
    if not isinstance(request, dict) or "input" not in request:
        return leading
    return min(leading, any(map(request.get, _INSTRUCTIONS)))


def keep(asked: OnServer, prompt: History, reply: ModelReply) -> None:
    """Note the history that ends in this reply."""
    # How much of what came before a compaction the model still sees is the server's to know.
    is_partial = prompt.is_partial or any(parts_of(each, "compaction") for each in reply.choices)
    history = History(reply.id, prompt.trace, [*prompt.messages, *reply.choices], is_partial)
    for name in filter(None, (history.reply_id, asked.conversation)):
        _histories.pop(name, None)
        _histories[name] = history
    while len(_histories) > _MOST:
        _histories.pop(next(iter(_histories)), None)


def note_post(url: str, content: Callable[[], bytes | str | None]) -> None:
    """Take note of a request that is no model call, if it begins a conversation on the server or adds to one."""
    if not (found := _CONVERSATIONS.search(url.partition("?")[0])):
        return
    if not found["id"]:
        _created.append(bool((parse_body(content() or "") or {}).get("items")))
    else:
        before = history_before(OnServer(conversation=found["id"]))
        _histories[found["id"]] = History(before.reply_id, before.trace, before.messages, is_partial=True)
