"""Gaps at the model itself: a prompt that may not have fitted its window, and a reply that stopped before its end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.model.findings import Handoff, Write
from handoff_trace.model.trace import Call
from handoff_trace.providers.endings import CUT, ending_of, is_too_long
from handoff_trace.providers.limits import cuts_silently, reply_limit, window_asked
from handoff_trace.spans.payload import UNRECORDED, Payload

_USUAL_WINDOWS = frozenset(2**power - less for power in range(9, 18) for less in (0, 1))
_PROBE_TOKENS = _PROBE_CHARS = 32


@dataclass(eq=False)
class AtModel(Gap):
    call: Call
    # The next call of its step that went through.
    later: Call | None

    def _route(self, key: str, whole: Payload, seen: Payload, consumer: str | None, **fields: Payload) -> Route:
        call, owner = self.call, self.flow.trace.owner_of(self.call)
        handoff = Handoff(
            id=f"{call.id}:{key}",
            writes=(Write(owner.name, whole, owner.id),),
            consumer=consumer,
            consumer_id=call.id,
            key=key,
            seen=seen,
            call_id=call.id,
            boundary=call.model,
            source=call.source or owner.source,
            inferred=seen is UNRECORDED and not call.overflow,
        )
        names: dict[str, Any] = {
            "producer": owner.name,
            "consumer": consumer,
            "step": owner.name,
            "source": handoff.source,
        }
        return Route(handoff=handoff, key=key, hop="model", basis="observed", **names, **fields)


@dataclass(eq=False)
class Overflow(AtModel):
    """Every word is at least one token, whatever the tokeniser, so words that outnumber tokens were not read."""

    previous: Call | None

    @cached_property
    def route(self) -> Route:
        prompt = "\n\n".join(message.text for message in self.call.messages if message.text) or UNRECORDED
        name = self.flow.trace.name_of(self.call)
        return self._route("prompt", prompt, UNRECORDED, name, produced=prompt, seen_chars=None)

    @cached_property
    def window(self) -> int | None:
        return self.call.context_window or window_asked(self.call.request)

    @property
    def read(self) -> int:
        return self.call.input_tokens or 0

    @cached_property
    def words(self) -> int:
        return sum(len(message.text.split()) for message in self.call.messages)

    @property
    def may_cut(self) -> bool:
        return self.call.server_may_cut or cuts_silently(self.call.provider)

    @property
    def read_too_little(self) -> bool:
        return self.read >= 32 and self.words > 1.1 * self.read

    @property
    def read_a_usual_window(self) -> bool:
        return self.read in _USUAL_WINDOWS

    @property
    def is_sure(self) -> bool:
        """Other servers may leave cached tokens out of their count."""
        return self.may_cut or self.read_a_usual_window

    @property
    def may_have_filled(self) -> bool:
        return self.read >= 2047 and self.read_a_usual_window and cuts_silently(self.call.provider) and not self.window

    @cached_property
    def added(self) -> list[str]:
        """What the conversation grew by. Templates leave out an assistant's reasoning, so only other turns count."""
        call, previous = self.call, self.previous
        if not (self.may_cut and previous and previous.messages and call.model == previous.model):
            return []
        tools = {str(c.request.get("tools")) if isinstance(c.request, dict) else "" for c in (call, previous)}
        start = len(previous.messages)
        if not self.read or not previous.input_tokens or len(tools) > 1 or call.messages[:start] != previous.messages:
            return []
        return [message.text for message in call.messages[start:] if message.role != "assistant" and message.text]

    @property
    def read_before(self) -> int:
        return (self.previous and self.previous.input_tokens) or 0

    @property
    def stopped_growing(self) -> bool:
        """A server that drops a conversation's oldest messages shows it only in a count that does not keep up."""
        return bool(self.added) and self.read < self.read_before + sum(len(text.split()) for text in self.added)

    @cached_property
    def expected(self) -> int:
        """Its tokens at the earlier prompt's rate, or that of prose if less, since a template adds tokens."""
        before = sum(len(message.text) for message in self.previous.messages) if self.previous and self.added else 0
        return before and self.read_before + round(min(self.read_before / before, 1 / 4) * sum(map(len, self.added)))

    @property
    def grew_too_little(self) -> bool:
        return self.expected > (self.call.context_window or self.expected) and self.read < 0.85 * self.expected


@dataclass(eq=False)
class CutReply(AtModel):
    ending: str

    @cached_property
    def route(self) -> Route:
        reply, chars = self.call.reply, len(self.call.reply) if self.call.replies else None
        return self._route("reply", reply, reply, None, produced=UNRECORDED, seen_chars=chars)

    @property
    def limit(self) -> int | None:
        return reply_limit(self.call.request) if self.ending == "length" else None

    @property
    def is_a_probe(self) -> bool:
        """A few words were sent to see that the model answers, and the work went on without the reply."""
        chars = sum(len(each.text) for each in self.call.messages)
        is_small = 0 < (self.limit or 0) <= _PROBE_TOKENS and chars <= _PROBE_CHARS
        return is_small and self.flow.next_prompt(self.call) is not None and not self.flow.was_prompted(self.call.reply)

    @property
    def was_continued(self) -> bool:
        """A later call asks the same again, or asks for the rest."""
        asked, later = [message.text for message in self.call.messages], self.later
        if later and self.call.response_id and later.previous_response_id == self.call.response_id:
            return True
        return bool(later and asked and [message.text for message in later.messages[: len(asked)]] == asked)


def at_models(flow: Flow) -> Iterator[Gap]:
    trace, found = flow.trace, list[Gap]()
    answered: dict[str, Call] = {}
    finished: dict[str, Call] = {}
    for call, previous in zip(reversed(trace.calls), [*trace.calls[-2::-1], None], strict=False):
        owner, ending = trace.owner_of(call).id, ending_of(call.finish_reason)
        overflow = Overflow(flow, call, answered.get(owner), previous)
        is_refused = call.status == "failed" and is_too_long(call.error or "")
        may_be_cut = overflow.is_sure or overflow.window
        if call.overflow or is_refused or (call.status == "ok" and not call.served and may_be_cut):
            found.append(overflow)
        if ending in CUT:
            found.append(CutReply(flow, call, finished.get(trace.name_of(call)), ending))
        if call.status == "ok":
            answered[owner] = call
            finished |= {} if ending in CUT else {trace.name_of(call): call}
    return reversed(found)
