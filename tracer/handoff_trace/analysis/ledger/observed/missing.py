"""Code went without a whole value: by a wrong key, an unfilled or empty field, or a template with no place for it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from handoff_trace.analysis.ledger.flow import REPORT
from handoff_trace.analysis.ledger.gaps import Route, absence
from handoff_trace.analysis.ledger.observed.observation import PROBE, RECENT, Observed
from handoff_trace.analysis.ledger.unsent import Unaccounted
from handoff_trace.analysis.ledger.values import FEW, Place, Text, keys_in, longest_text, texts_of
from handoff_trace.analysis.match.cuts import TELLING
from handoff_trace.analysis.match.words import Haystack
from handoff_trace.model.findings import Write
from handoff_trace.model.payloads import is_message, is_misspelling, keys_alike, parts

# In JSON or YAML.
_CHOICE = re.compile(r'(?m)\w"?: *"?\w+"? *(?:[,}] *["\n]|,?$|\}$)')


@dataclass(eq=False)
class Unsent(Observed):
    """Code went without a value, by a wrong key or an unfilled placeholder. `texts` then reached no prompt."""

    place: Place | None
    # What watched cuts took off, which needs no other cause.
    cut_off: Haystack

    @cached_property
    def route(self) -> Route:
        output = self.texts[0].output if self.texts else None
        write = output.write if output else Write(None, self.lost[0] if self.lost else self.observation.kept)
        key = output.key if output else None
        return self.placed(absence(self.flow, write, self.place, self.at, key=key, lost=self.lost))

    @cached_property
    def lost(self) -> list[str]:
        return [text.words.text for text in self.texts]

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.observation.source, self.observation.key, *self.texts),)

    @property
    def lost_a_reply(self) -> bool:
        return any(text.author == "model" for text in self.texts)

    @cached_property
    def texts(self) -> list[Text]:
        raise NotImplementedError

    def _reply_with(self, part: str) -> list[Text]:
        start = self.flow.words(part).words[:PROBE]
        replies = (text for text in reversed(self.flow.origins.made) if text.author == "model")
        return list(islice((text for text in replies if start in text.words.words), 1))

    def _goes_no_further(self, text: Text, since: int) -> bool:
        """It is in no prompt from that time on, and no code of another step read it."""
        own, output = text.words.text, text.output
        if text.inner or not self.flow.telling(own) or output.time_ns > self.observation.time_ns:
            return False
        places = (each.place for each in self.flow.arrivals.get(text.words, ()))
        if any(place.hop == "prompted" and (place.node.end_ns or since) >= since for place in places):
            return False
        is_here = self.place is not None and self.flow.haystack(self.place).shows(text.words)
        return not is_here and not self.flow.is_the_answer(own)


class MissingKey(Unsent):
    @cached_property
    def _held(self) -> list[Text]:
        """The replies and results that lay in the mapping."""
        inside = (t for whole in self.flow.telling(self.observation.whole) for t in self.flow.origins.made_of(whole))
        return [text for text in dict.fromkeys(inside) if text.author in ("model", "tool")]

    @cached_property
    def texts(self) -> list[Text]:
        made = self._held
        if not made and self._parsed_from:
            return self._parsed_from
        unsent = [text for text in made if self._goes_no_further(text, self.observation.time_ns)]
        if self.place and any(self.flow.haystack(self.place).shows(text.words) for text in made):
            # The step found what it needs there, and other steps have had the rest.
            unsent = [text for text in unsent if not self.flow.was_prompted(text.words.text)]
        return sorted(unsent or self._unprompted_state, key=lambda t: (t.author != "model", -t.output.time_ns))

    @cached_property
    def lost(self) -> list[str]:
        return self._unsent or self.flow.telling(self.observation.whole.get(self.meant))

    @cached_property
    def meant(self) -> str | None:
        """The key like the missing one whose text no prompt got. After a plain misspelling, it is enough that the step
        which asked did not: `content_type` may be an optional key beside `content`, but `contnet` is none."""
        seen, flow = self.observation, self.flow
        if self.place is None or seen.kept not in ("", [], {}) or not self._may_be_mistaken:
            return None
        for key in self.keys_alike:
            had = flow.had_by(self.place) if is_misspelling(seen.key or "", key) else flow.prompted
            texts = flow.telling(seen.whole[key]) if type(seen.whole[key]) is type(seen.kept) else []
            longest = max(texts, key=len, default="")
            if longest and not had.shows(flow.words(longest)) and not flow.is_the_answer(longest):
                return key
        return None

    @property
    def is_misspelt(self) -> bool:
        """Nothing but the likeness of the two keys shows that it is no optional one."""
        return self.meant is not None and (not self._unsent or is_message(self.observation.whole))

    @cached_property
    def _unsent(self) -> list[str]:
        """Of a record that no span holds, it is the body, if the prompt has a label from it and no more."""
        body, others = self._body, texts_of(self.observation.whole)
        if self.texts and self.texts is self._parsed_from:
            return [body]
        if self.texts or self.place is None or not self._is_unnamed or self.flow.origins.made_of(body):
            return [text.words.text for text in self.texts]
        shown = [len(text) for text in others if self.flow.haystack(self.place).holds(self.flow.words(text).words)]
        return [body] if TELLING <= max(shown, default=0) < REPORT and not self.flow.was_prompted(body) else []

    @cached_property
    def _body(self) -> str:
        """The mapping's longest text that a model wrote, or else its longest."""
        longest = sorted(self.flow.telling(self.observation.whole), key=len, reverse=True)[:FEW]
        written = (text for text in longest if len(text) >= REPORT and self._reply_with(text))
        return next(written, longest_text(self.observation.whole))

    @cached_property
    def _parsed_from(self) -> list[Text]:
        """The latest reply of which the mapping's body is a part, where an empty text took its place.

        If the key may be an optional one, that part must be a section which no model got.
        """
        if self.observation.kept != "" or not self.flow.telling(body := self._body) or self.place is None:
            return []
        if self.flow.haystack(self.place).shows(self.flow.words(body)):
            return []
        if not self._is_unnamed and (len(body) < REPORT or self.flow.was_prompted(body)):
            return []
        return self._reply_with(body)

    @cached_property
    def _unprompted_state(self) -> list[Text]:
        """If the mapping can never hold the key, its values of the empty default's type that this prompt lacks."""
        state, default = self.observation.whole, self.observation.kept
        if self.place is None or default not in ("", [], {}) or not (self._is_state or self._is_unnamed):
            return []
        alike = self.flow.telling([value for value in state.values() if type(value) is type(default)])
        known = dict.fromkeys(text for whole in alike for text in self.flow.origins.made_of(whole)[:1])
        # The fields of a tool's result, or of one record in a list, are named by their source.
        is_record = {text: text.output.tool or (default == "" and int in map(type, text.path)) for text in known}
        known = {text: None for text in known if self._is_state or not is_record[text]}
        return [text for text in known if not self.flow.haystack(self.place).shows(text.words)]

    @property
    def _is_state(self) -> bool:
        return bool(self.observation.whole.keys() <= self.flow.channels)

    @property
    def _is_unnamed(self) -> bool:
        """No other line names the key, and no prompt asks a model for it."""
        key = self.observation.key or ""
        requests = [call.request for call in self.flow.calls_between(0, self.observation.time_ns, RECENT)]
        # Prose that speaks of "the issue text" does not ask for `issue_text`.
        is_said = self.flow.prompted.holds(self.flow.words(key).words)
        is_asked = (is_said and any(key in each.text for each in self.flow.prompted.texts)) or key in keys_in(requests)
        return self.observation.operation == "unnamed_key" and not is_asked

    @property
    def is_a_guess(self) -> bool:
        """The key is likely to be misspelt, though no value is known to have gone unsent."""
        return self.observation.kept == "" and not self.lost and self._may_be_mistaken

    @property
    def _may_be_mistaken(self) -> bool:
        return self._is_spelt and not self.is_a_test and not self.is_held_elsewhere and self._is_unnamed

    @property
    def is_a_look_up(self) -> bool:
        """The key is worked out, and the mapping lacks it in any spelling. It is no name, or no prompt says None."""
        key, words = self.observation.key or "", self.flow.words
        if self._is_spelt or any(
            words(key.casefold()).words == words(k.casefold()).words for k in self.observation.whole
        ):
            return False
        if self.observation.kept is None:
            return not (self.place and self.flow.haystack(self.place).holds("None"))
        return not key.isidentifier() or len(key) > PROBE // 2

    @property
    def keys_alike(self) -> list[str]:
        return keys_alike(self.observation.key or "", self.observation.whole)

    @property
    def _is_spelt(self) -> bool:
        return (self.observation.key or "") in self.observation.expression

    @property
    def is_no_channel(self) -> bool:
        """Nothing declares or writes the key, so the default is all that the step ever gets."""
        return bool(self._unprompted_state)

    @property
    def is_held_elsewhere(self) -> bool:
        return self.observation.key in self.flow.keys

    @property
    def is_a_test(self) -> bool:
        """The answer is a flag, a number or a setting that no prompt gets, or it only decides a branch."""
        default = self.observation.kept
        is_setting = (
            isinstance(default, str) and default and not self.flow.prompted.holds(self.flow.words(default).words)
        )
        is_tested = self.observation.code.lstrip().startswith(("if ", "elif ", "while ", "assert "))
        return is_tested or bool(is_setting) or isinstance(default, int | float)

    @property
    def is_in_a_message(self) -> bool:
        """In a message, or in the fields of its own reply, a step looks for optional keys as a matter of course."""
        own = self.at is None or all(text.output.step is self.at for text in self.texts if text.author == "model")
        return is_message(self.observation.whole) or (own and self.lost_a_reply and not self._feeds_the_prompt)

    @property
    def was_left_to_the_model(self) -> bool:
        """A model left out a field that its prompt named, and made up no other. This prompt has one that it wrote."""
        shown = (t for t in self._held if self.place and self.flow.haystack(self.place).shows(t.words))
        asked = self.flow.search(m.text for t in shown if t.author == "model" and t.call for m in t.call.messages)
        keys = (self.observation.key or "", *self.observation.whole)
        return all(asked.holds(self.flow.words(key).words) for key in keys)

    @property
    def lost_a_body(self) -> bool:
        """The mapping's longest text reached no prompt, and an empty text was used in its place."""
        body = longest_text(self.observation.whole)
        is_unsent = body in self.lost and not self.flow.was_prompted(body)
        return is_unsent and len(body) >= REPORT and self.observation.kept == ""

    @property
    def _feeds_the_prompt(self) -> bool:
        return self.observation.kept == "" and self.place is not None and self.at is self.place.consumer


class Unfilled(Unsent):
    @cached_property
    def texts(self) -> list[Text]:
        """What the step holds under that name, or else the latest output that reached no prompt.

        A reply to the same template is not it, since the template was already unfilled without that.
        """
        if self.place and (meant := self._held_by_name(self.place)):
            return meant
        if self._is_spoken_of:
            return []
        made = [text for text in self.flow.origins.texts.values() if text.author in ("model", "tool", "user")]
        line = self.observation.source
        made = [text for text in made if all(each.source != line for each in text.output.node.observations)]
        unsent = [t for t in made if self._goes_no_further(t, 0) and not self.flow.was_prompted(t.words.text)]
        unsent = [t for t in unsent if not self.flow.was_read(t.words.text, t.output.node)]
        unsent = [text for text in unsent if not self.cut_off.shows(text.words)]
        latest = max(unsent, key=lambda text: text.output.time_ns, default=None)
        return [text for text in unsent if latest and text.output is latest.output]

    @property
    def _is_spoken_of(self) -> bool:
        """In "Use {first_name} for the name", a sentence goes on after it, and the program has nothing of that name."""
        seen = self.observation
        goes_on = re.search(rf"\w,? \{{+ *{re.escape(seen.key or '')} *\}}+[,;]? \w", str(seen.kept))
        return seen.operation == "unnamed_placeholder" and bool(goes_on) and seen.key not in self.flow.keys

    def _held_by_name(self, place: Place) -> list[Text]:
        name, given = re.findall(r"\w+", self.observation.key or "")[-1:], place.consumer.input
        named = [value for path, value in parts(given) if path and path[-1] in name] if isinstance(given, dict) else []
        known = filter(None, map(self.flow.origins.get, self.flow.telling(named)))
        return [text for text in known if not self.flow.haystack(place).shows(text.words)]

    @property
    def marks(self) -> Sequence[Hashable]:
        return ((self.observation.source, self.place and self.place.consumer.name),)


@dataclass(eq=False)
class EmptyField(Unsent):
    """A prompt has nothing in a field of its template."""

    # Its step is known to go without a value, by a wrong key or the like.
    has_a_known_cause: bool
    gets_filled: bool
    # When another step's prompt first had nothing there. A value that came later was not meant for the field.
    empty_since: float
    unaccounted: Sequence[Unaccounted]

    @cached_property
    def texts(self) -> list[Text]:
        """What was last made in vain before it. If the field gets filled, that must be just before it."""
        until = min(self.observation.time_ns, self.empty_since)
        earlier = [each for each in self.unaccounted if each.output.time_ns <= until]
        earlier = [each for each in earlier if not self.gets_filled or each.place is self.place]
        latest = max(earlier, key=lambda each: each.output.time_ns, default=None)
        return [text for each in earlier if latest and each.place is latest.place for text in each.texts]

    @property
    def follows_a_decision(self) -> bool:
        """The reply has a field of one word, such as `action: answer`, and code may have wanted no more of it."""
        return any(text.call and _CHOICE.search(text.call.reply) for text in self.texts)

    @property
    def marks(self) -> Sequence[Hashable]:
        return (("empty", self.texts[0] if self.texts else self.observation.source),)


class Unused(Unsent):
    """A template has no place for an argument, or an f-string none for a variable that nothing else reads."""

    @cached_property
    def lost(self) -> list[str]:
        """A text that code joined from several values may open with a label that the step has had."""
        wholes = self.flow.telling(self.observation.whole)
        return [text for text in wholes if not self._had.shows(self.flow.words(text)) or self._unsent_in(text)]

    @cached_property
    def texts(self) -> list[Text]:
        """The latest first, so that the producer whom the finding names does not depend on their wording."""
        unsent = dict.fromkeys(text for whole in self.lost for text in self._unsent_in(whole))
        return sorted(unsent, key=lambda text: -text.output.time_ns)

    def _unsent_in(self, whole: str) -> list[Text]:
        """The values in it, or else the reply that code took it out of."""
        made = [text for text in self.flow.origins.made_of(whole) if text.author in ("model", "tool", "user")]
        if not made and not self._had.shows(self.flow.words(whole)):
            return [text for text in self._reply_with(whole) if text.output.time_ns <= self.observation.time_ns]
        return [text for text in made if not self._had.shows(text.words)]

    @property
    def _had(self) -> Haystack:
        return self.flow.had_by(self.place) if self.place else Haystack(())

    @property
    def is_a_value(self) -> bool:
        """As against a setting such as a date, or a tool's receipt."""
        if self.observation.operation == "unread_variable":
            # A function may take a parameter only because others that are called the same way need it.
            made = (text.words.text for text in self.texts if text.author != "user")
            return any(not self.flow.was_prompted(text) and not self.flow.is_the_answer(text) for text in made)
        return any(text.author != "tool" for text in self.texts) or any(len(text) >= REPORT for text in self.lost)

    @cached_property
    def route(self) -> Route:
        output = self.texts[0].output if self.texts else None
        write = output.write if output else Write(self.at.name if self.at else None, self.observation.whole)
        key = output.key if output else self.observation.key
        return self.placed(absence(self.flow, write, self.place, self.at, key=key, lost=self.lost))
