"""Messages that a model had and that are gone from the next prompt: by a window, a handoff or a summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from handoff_trace.analysis.lineage.conversations import Continuation, PromptTurns, continuations
from handoff_trace.analysis.lineage.fates import AbsentHow, Fate
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.links import Links
from handoff_trace.analysis.lineage.values import Piece
from handoff_trace.model.findings import Write
from handoff_trace.model.trace import Message

# A message counts as summarised if one of this many latest summarisers was given it.
_SUMMARISERS = 12
_LOSSES: tuple[AbsentHow, ...] = ("erased", "request")


class History:
    def __init__(self, flow: Flow, links: Links, told: set[str]) -> None:
        """`told` are the texts that are reported already."""
        self._flow, self._links, self._told = flow, links, told
        self._noted: set[tuple[str | None, str | None, str]] = set()
        self._summarisers: list[PromptTurns] = []

    def fates(self, prompts: Sequence[PromptTurns]) -> Iterator[Fate]:
        yield from self._instructions_left(prompts)
        for step in continuations(self._flow, prompts):
            before, prompt = step.before, step.prompt
            had = [*before.turns, *(before.call.replies if before.agent and before.name != prompt.name else ())]
            gone = [message for message in had if not prompt.has(message) and self._has_left(message, prompt)]
            how = self._how(step, gone) if gone else None
            if how == "erased":
                gone = [m for m in gone if not any(self._shows(p, m) for p in self._summarisers[-_SUMMARISERS:])]
            if how:
                pieces = [piece for message in gone if (piece := self._value_in(message, how, step))]
                self._told.update(piece.words.text for piece in pieces)
                yield from self._absent(pieces, how, step) if prompt.place.current else ()

    def _instructions_left(self, prompts: Sequence[PromptTurns]) -> Iterator[Fate]:
        """A window over the whole list of messages takes the system message first."""
        latest: dict[str, PromptTurns] = {}
        for prompt in prompts:
            before, latest[prompt.name] = latest.get(prompt.name), prompt
            if not (before and before.instructions and not prompt.instructions and prompt.place.current):
                continue
            goes_on = len(prompt.turns) > 1 and any(map(prompt.has, before.call.replies))
            if goes_on and (lost := tuple(m.text for m in before.instructions if self._has_left(m, prompt))):
                self._told.update(lost)
                route = self._links.absent(Write(None, lost[0], before.call.id), prompt.place, prompt.place.consumer)
                yield Fate(outcome="absent", how="instructions_left", route=route, produced=lost[0], lost=lost)

    def _has_left(self, message: Message, prompt: PromptTurns) -> bool:
        new = message.text not in self._told and bool(self._flow.telling(message.text))
        return new and not self._shows(prompt, message)

    def _shows(self, prompt: PromptTurns, message: Message) -> bool:
        return self._flow.haystack(prompt.place).shows(self._flow.words(message.text))

    def _how(self, step: Continuation, gone: Sequence[Message]) -> AbsentHow | None:
        """None where the two prompts are separate jobs."""
        same_step = step.before.name == step.prompt.name
        if summarisers := [writer for writer in step.leading if self._is_summariser(writer, step.prompt, gone)]:
            self._summarisers += summarisers
            return "erased"
        if self._lost_its_request(step, gone):
            return "erased" if same_step else "request"
        if self._is_one_conversation(step):
            return "left_context" if same_step else "not_handed_over"
        return None

    def _is_summariser(self, writer: PromptTurns, prompt: PromptTurns, gone: Sequence[Message]) -> bool:
        """A reply in the instructions may be a profile or a plan, unless its writer was shown what has gone."""
        reply = self._flow.words(writer.call.reply).words
        is_first_turn = any(reply in self._flow.words(turn.text).words for turn in prompt.turns[:1])
        return is_first_turn or any(self._shows(writer, message) for message in gone)

    def _lost_its_request(self, step: Continuation, gone: Sequence[Message]) -> bool:
        """Whether the request that it is acting on has gone, and only words that nobody wrote stand in its place."""
        before, prompt = step.before, step.prompt
        request = next((message for message in reversed(before.turns) if message.role == "user"), None)
        asked = [message for message in prompt.turns if message.role == "user"]
        if (
            request not in gone
            or not before.place.current
            or any(self._holds_a_value(m) or before.has(m) for m in asked)
        ):
            return False
        if prompt.agent and prompt.agent.handed_from == before.name:
            return not any(map(self._holds_a_value, prompt.call.messages))
        in_front = bool(asked) and asked == prompt.turns[: len(asked)]
        return in_front and prompt.turns[-1].role == "tool" and self._is_one_conversation(step)

    def _holds_a_value(self, message: Message) -> bool:
        piece = self._flow.pieces.get(message.text)
        pieces = [piece, *(self._flow.pieces[run.source] for run in piece.runs)] if piece else []
        return any(piece.author in ("user", "model", "tool", "given") for piece in pieces)

    def _is_one_conversation(self, step: Continuation) -> bool:
        """Separate jobs share examples and wording too, but not what a model or a tool has just said."""
        before, prompt, trace = step.before, step.prompt, self._flow.trace
        if prompt.agent and (before.agent or prompt.agent.handed_from) and before.name != prompt.name:
            first, second = before.place.consumer, prompt.place.consumer
            return not any(
                node is first or node is second for node in (*trace.ancestors(first), *trace.ancestors(second))
            )
        if any(map(prompt.has, before.call.replies)):
            return True
        kept = (self._flow.pieces.get(m.text) for m in before.turns if m.role != "user" and prompt.has(m))
        return any(piece and (piece.author == "model" or piece.value.tool) for piece in kept)

    def _value_in(self, message: Message, how: AbsentHow, step: Continuation) -> Piece | None:
        """None for the answer to a transfer, or a template around a turn, which no later prompt was meant to have."""
        piece = self._flow.pieces.get(message.text)
        if piece is None:
            return None
        if message.role == "tool":
            return None if self._flow.is_transfer(piece.value.tool or "", [message.text], piece.value.node) else piece
        turns, is_still_asked = step.before.turns, any(turn.role == "user" for turn in step.prompt.turns)
        is_template = is_still_asked and (message is turns[-1] or (piece.runs and message is not turns[0]))
        return None if piece.author == "prompt" and how not in _LOSSES and is_template else piece

    def _absent(self, pieces: Sequence[Piece], how: AbsentHow, step: Continuation) -> Iterator[Fate]:
        """One loss for all that a summary erased, and one note for each producer in a whole trace."""
        groups: dict[tuple[str | None, str | None], list[Piece]] = {}
        for piece in pieces:
            value = pieces[0].value if how in _LOSSES else piece.value
            owner = (
                (step.before.name, value.tool) if value.tool and how == "not_handed_over" else (value.producer, None)
            )
            groups.setdefault(owner, []).append(piece)
        place = step.prompt.place
        for (producer, tool), (first, *rest) in groups.items():
            if how in _LOSSES or (producer, tool, place.consumer.name) not in self._noted:
                self._noted.add((producer, tool, place.consumer.name))
                texts = [piece.words.text for piece in (first, *rest)]
                write = Write(producer, texts if rest else texts[0], first.value.write.span_id)
                aliases = (("producer", step.before.name), ("producer", first.value.producer))
                route = replace(self._links.absent(write, place, place.consumer, key=tool), aliases=aliases)
                yield Fate(outcome="absent", how=how, route=route, produced=write.value, lost=tuple(texts))
