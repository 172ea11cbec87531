"""Where a run's flow has fallen behind an earlier one's, by more than a model's own variation explains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from handoff_trace.results.baseline.known import KnownLoss, KnownRoute, KnownRun, KnownStep, KnownSupply
from handoff_trace.results.routes import ANSWER, SENTENCES_KEPT, checksum
from handoff_trace.results.settings import Tolerances

# Shares are rounded in the file, and a figure that lies on a limit must not fall to either side by that.
SLACK = 0.01
# Chance may explain what happens fewer times than this.
_SEVERAL = 3
# Less than this of a supply may arrive by chance.
_STRAY_SHARE = 0.05
# The kind of a fall that is only seen in the length of a consumer's prompts.
PROMPTS = "prompts"
# The kinds of value that code gives to a step, and those that a model or a tool makes.
_GIVEN, _MADE = ("request", "text"), ("reply", "result")


@dataclass(frozen=True, slots=True)
class Fall:
    producer: str | None
    kind: str
    key: str | None
    # None where the values now reach nobody.
    consumer: str | None
    # The shares that arrived.
    before: float
    after: float
    # It still gets each value once, and `after` is how much of them its prompts hold in all, beside `before`.
    in_fewer_calls: bool = False
    # A field of the values that no longer arrives at all.
    field: str | None = None
    # The "file:line" and the code of a watched operation that is new on the way to the consumer's prompts.
    source: str | None = None
    code: str | None = None


def is_less(new: float, old: float, per_cent: float) -> bool:
    return new < old and 100 * (1 - new / old) > per_cent - SLACK


@dataclass(frozen=True)
class TwoRuns:
    before: KnownRun
    now: KnownRun
    limits: Tolerances

    @cached_property
    def samples(self) -> bool:
        """Some prompt of both runs got another reply, so the model varies by itself."""
        return any(self.now.replies.get(prompt, reply) != reply for prompt, reply in self.before.replies.items())

    @cached_property
    def is_steady(self) -> bool:
        """The model repeats itself, as a scripted one does, so every change comes from the program.

        Either some prompt is the same, or it gave several replies and no new one.
        """
        said = set(self.now.replies.values())
        says_the_same = len(said) >= _SEVERAL and said.issubset(self.before.replies.values())
        return not self.samples and (says_the_same or not self.before.replies.keys().isdisjoint(self.now.replies))

    @cached_property
    def is_same_route(self) -> bool:
        """Every step asked a model as often as before, whatever words it got back."""
        before, now = ({name: step.calls for name, step in run.steps.items() if step.calls} for run in self._runs)
        return before == now

    @property
    def _is_split(self) -> bool:
        """The same calls make more traces, as when a history is reset halfway."""
        return self.is_same_route and (self.now.traces or 0) > (self.before.traces or 0)

    @property
    def _runs(self) -> tuple[KnownRun, KnownRun]:
        return self.before, self.now

    def may_be_chance(self, loss: KnownLoss) -> bool:
        """Whether the model alone may have changed how long the lost values are, or which steps get them."""
        return self.samples or (not self.is_steady and self.now.step(loss.producer).calls > 0)

    def falls(self) -> list[Fall]:
        """The largest first. A producer or consumer that did not run both times is not compared."""
        pairs = [(old, self.now.supplies[old.name]) for old in self.before.flow if old.name in self.now.supplies]
        found = [fall for old, new in pairs for fall in [*self._falls_of(old, new)] or _dead_end(old, new)]
        found += self._emptied()
        told = {(fall.producer, fall.consumer) for fall in found}
        found += [fall for fall in self._new_cuts() if (fall.producer, fall.consumer) not in told]
        explained = {fall.consumer for fall in found}
        found += [fall for fall in self._less_data() if fall.consumer not in explained]
        shorter = [fall for fall in self._shorter_prompts() if all(fall.consumer != each.consumer for each in found)]
        return sorted([*map(self._placed, found), *shorter], key=lambda fall: fall.after - fall.before)

    def _emptied(self) -> Iterator[Fall]:
        """A tool's result, or a text that a step is given, leaves no value once it is empty. Nor does the reply of a
        step that is never run.

        One that was renamed leaves none either, but then the prompts are as long as they were.
        """
        gone = (old for old in self.before.flow if old.name not in self.now.supplies)
        for old in gone:
            is_data = old.kind in _GIVEN and old.key is not None
            for consumer, was in old.to.items() if is_data or (old.kind in _MADE and self.is_steady) else ():
                before, now = self.before.step(consumer), self.now.step(consumer)
                # Where replies vary in length, only the text that no model wrote can tell.
                is_own = self.samples and before.own_chars
                less = before.own_chars - now.own_chars if is_own else before.chars - now.chars
                is_shorter = before.calls == now.calls > 0 and less > was.chars / 2 > 0
                if is_shorter and (old.kind == "result" or not self._is_renamed(old, consumer)):
                    had, has = (_chars_under(run, old, consumer) for run in self._runs)
                    # A baseline from an earlier version does not know the consumer's own text.
                    may_be_lost = not before.own_chars or self._has_less_own_text(consumer)
                    if not has or (may_be_lost and self._fell(has, had)):
                        yield Fall(*old.name, consumer, was.share, was.share * has / had)

    def _is_renamed(self, old: KnownSupply, consumer: str) -> bool:
        """Whether it gets a new value that may stand for the old one: a reply for a reply, and else any other."""
        new = (each for each in self.now.flow if each.name not in self.before.supplies and consumer in each.to)
        return any(each.to[consumer].reached for each in new if (each.kind == "reply") == (old.kind == "reply"))

    def _less_data(self) -> Iterator[Fall]:
        """Text that the program reads or fetches is in no span before its prompt, and may be gone from there."""
        for name, old in self.before.steps.items() if self.before.traces == self.now.traces else ():
            new = self.now.step(name)
            is_less_data = self._fell(new.data_chars, old.data_chars) and self._has_less_own_text(name)
            if is_less_data and (self._is_gone(old, new) if new.calls == old.calls else self._is_left_out(old, new)):
                yield Fall(None, "text", None, name, 1, new.data_chars / old.data_chars)

    def _is_gone(self, old: KnownStep, new: KnownStep) -> bool:
        """Where the program's wording is not known, it may be an edit. If what is left is new, it is other data.

        Up to a fifth of a model's words may pass for data, in short stretches. Where it varies, half the rest must go.
        """
        lost, gained = _lost_and_gained(old.own_pieces, new.own_pieces)
        stray = (old.chars - old.own_chars) / 5
        is_beyond_chance = self.is_steady or (self.is_same_route and 2 * new.data_chars < old.data_chars - stray)
        is_known = any(step.wording_chars for step in self.before.steps.values())
        return is_known and is_beyond_chance and gained <= max(1 - lost, _STRAY_SHARE)

    def _is_left_out(self, old: KnownStep, new: KnownStep) -> bool:
        """A loop that misses the last page makes one call fewer, and that page is then in no step's prompts.

        Pages that are now sent two to a call are still there.
        """
        if not (self.is_steady and 0 < new.calls < old.calls):
            return False
        lost, _ = _lost_and_gained(old.own_pieces, *(step.own_pieces for step in self.now.steps.values()))
        return lost > 0

    def _has_less_own_text(self, consumer: str) -> bool:
        """The text that no model wrote lacks pieces, and has hardly any new ones, as another search would bring."""
        lost, gained = _lost_and_gained(*(run.step(consumer).own_pieces for run in self._runs))
        return lost > 0 and gained <= lost / 3

    def _new_operation(self, consumer: str | None) -> tuple[str, str] | None:
        known, places = self.before.step(consumer).operations, self.now.step(consumer).places
        return next((place for number, place in places.items() if number not in known), None)

    def _placed(self, fall: Fall) -> Fall:
        place = self._new_operation(fall.consumer)
        return replace(fall, source=place[0], code=place[1]) if place else fall

    def _shorter_prompts(self) -> Iterator[Fall]:
        """Prompts may be edited at will, but not shortened by a new slice, split, missing key or placeholder.

        Where that has a new note, a little is enough. A missing key's empty text cannot be followed to its prompt.
        """
        known = {each.site for each in (*self.before.cuts, *self.before.losses)}
        notes = [each for each in self.now.cuts if each.site not in known and self._new_operation(each.consumer)]
        missing_keys = [each.consumer for each in notes if each.kind == "dropped" and self.is_steady]
        for name in self.now.steps:
            causes = {each.cause for each in notes if each.consumer == name}
            place = self._new_operation(missing_keys[0] if missing_keys and not causes else name)
            # A model may leave out a key or write past a limit, but only the program leaves a placeholder unfilled.
            is_noted = bool(causes or missing_keys) if self.is_steady else "placeholder" in causes
            per_cent = self.limits.flow_falls / (20 if is_noted else 4)
            if place and is_less(kept := self._kept(name, is_noted), 1, per_cent):
                yield Fall(None, PROMPTS, None, name, 1, kept, source=place[0], code=place[1])

    def _kept(self, consumer: str, is_noted: bool) -> float:
        """How long its prompts are beside the earlier ones. Where the model varies, only its own text can tell."""
        old, new = self.before.step(consumer), self.now.step(consumer)
        if self.is_steady and old.chars and new.calls:
            return new.chars / new.calls / (old.chars / old.calls)
        if old.own_chars and old.calls == new.calls and (is_noted or self._has_less_own_text(consumer)):
            return new.own_chars / old.own_chars
        return 1

    def had_limit(self, cut: KnownLoss) -> bool:
        """Whether the earlier run had the same limit in that step, be it reached or not."""
        if cut.kind == "output_cut" and self.before.has(cut.producer):
            return 0 < self.before.step(cut.producer).most_tokens <= (cut.limit or 0)
        if cut.kind == "output_cut":
            # Steps share their settings, so a step on another route has a limit that is known from the others.
            return any((each.kind, each.limit) == (cut.kind, cut.limit) for each in self.before.losses)
        known = [(each.step, each.limit) for each in (*self.before.cuts, *self.before.losses)]
        is_listed = any(cut.limit in self.before.step(name).limits for name in (cut.step, cut.consumer))
        return is_listed or (cut.limit is not None and (cut.step, cut.limit) in known)

    def is_mended(self, loss: KnownLoss) -> bool:
        """Whether a loss that is no longer found is seen to be gone: its steps still run, and more arrives."""
        if loss.site in self.now.accepted or not all(map(self.now.has, (loss.producer, loss.step, loss.consumer))):
            return False
        if loss.kind == "output_cut":
            return not self.samples or self.now.step(loss.producer).most_tokens > (loss.limit or 0)
        if loss.limit and any(loss.limit in self.now.step(name).limits for name in (loss.step, loss.consumer)):
            return False
        if loss.kind not in ("truncated", "dropped") or loss.consumer is None:
            return True
        return self._more_arrives(loss, loss.consumer)

    def _more_arrives(self, loss: KnownLoss, consumer: str) -> bool:
        was, routes = (_between(run, loss.producer, consumer) for run in (self.before, self.now))
        if lossy := {name: route.share for name, route in was.items() if route.lossy and name in routes}:
            return any(routes[name].share > share or routes[name].share == 1 for name, share in lossy.items())
        old, new = self.before.step(consumer), self.now.step(consumer)
        if old.calls and new.calls:
            return new.chars / new.calls > old.chars / old.calls
        return any(route.share > (loss.keeps or 0) for route in routes.values())

    def _falls_of(self, old: KnownSupply, new: KnownSupply) -> Iterator[Fall]:
        for consumer, was in old.to.items():
            if consumer == ANSWER or not _is_meant(old, was) or (route := self._route(new, consumer, was)) is None:
                continue
            is_spared = was.lossy and route.lossy and route.reached >= was.reached and self._spares_losses
            is_as_before = self._is_only_reordered(old, consumer) or self._is_only_relabelled(old, consumer, route)
            if not is_spared and not is_as_before:
                fall = self._fall(old, new, consumer, route)
                yield from [fall] if fall else self._fields_gone(old, consumer, route)

    def _is_only_relabelled(self, old: KnownSupply, consumer: str, route: KnownRoute) -> bool:
        """Its prompts are as they were. Words that stand in several values are put down to the first, and which that is
        depends on the order of parallel calls, or on what a model repeats.

        Scripted replies may be of one length, so equal prompts say nothing of those.
        """
        before, now = (run.step(consumer) for run in self._runs)
        is_given = old.kind in _GIVEN
        # A text that only a prompt shows includes the prompt's wording, which may have been edited a little.
        leeway = max(old.to[consumer].chars - route.chars, 0) / 2 if (old.producer, old.key) == (None, None) else 0
        is_as_long = before.chars == now.chars or (is_given and abs(before.own_chars - now.own_chars) <= leeway)
        if not (is_as_long and before.own_chars and before.calls == now.calls and (is_given or self.samples)):
            return False
        lost, _ = _lost_and_gained(before.own_pieces, now.own_pieces)
        return not self._fell(now.own_chars, before.own_chars) and not self._fell(1 - lost, 1)

    def _is_only_reordered(self, old: KnownSupply, consumer: str) -> bool:
        """Of parallel calls, the one that starts first shows its text as the request. What one kind lacks, the other
        then has."""
        if old.kind not in _GIVEN:
            return False
        other = [kind for kind in _GIVEN if kind != old.kind]
        had, has = (_chars_under(run, old, consumer) for run in self._runs)
        before, now = (_chars_under(run, old, consumer, other) for run in self._runs)
        return now > before and not self._fell(has, had)

    def _fields_gone(self, old: KnownSupply, consumer: str, route: KnownRoute) -> Iterator[Fall]:
        """A field that always arrived and now never does, however small a part of its values it is.

        On another route the code may have had no use for it once or twice, as for the `reason` of an approval. And an
        argument's field may be a piece of a reply, to which a prompt's words are then put down.
        """
        is_sure = self.is_steady or (self.is_same_route and old.kind != "text")
        for name, made in route.lacks.items() if route.share < old.to[consumer].share else ():
            if checksum(name) in old.to[consumer].fields and (is_sure or made >= _SEVERAL):
                yield Fall(*old.name, consumer, old.to[consumer].share, route.share, field=name)

    def _fall(self, old: KnownSupply, new: KnownSupply, consumer: str, route: KnownRoute) -> Fall | None:
        was, same_calls = old.to[consumer], self.before.step(consumer).calls == self.now.step(consumer).calls
        if same_calls and self._fell(route.chars, was.chars) and self._is_thinned(old, new):
            return Fall(*old.name, consumer, 1, route.chars / was.chars)
        if not self._is_repeat(old, new, same_calls):
            if self._is_split and was.reached >= old.values == new.values > route.offered:
                route = _offered_all(route, new.values)
            is_real = self._beyond_chance(was, route) and self._gets_less(was, route, new, consumer)
            return Fall(*old.name, consumer, was.share, route.share) if is_real else None
        # How many values were there in time depends on the order in which parallel steps ran; their sum does not.
        if self._fell(route.arrived, was.arrived) and (same_calls or self._fell(route.share, was.share)):
            return Fall(*old.name, consumer, was.share, was.share * route.arrived / was.arrived)
        # A window makes the prompts shorter. Without that, the same words were only put down to another value.
        change = abs(self.before.step(consumer).chars - self.now.step(consumer).chars)
        is_window = same_calls and 2 * change > was.prompted - route.prompted and not self._fell(route.chars, was.chars)
        if is_window and was.prompted > was.chars and self._fell(route.prompted, was.prompted):
            return Fall(*old.name, consumer, 1, route.prompted / was.prompted, in_fewer_calls=True)
        return None

    def _is_repeat(self, old: KnownSupply, new: KnownSupply, same_calls: bool) -> bool:
        """Whether chance has no part in these values. A change to the first prompt leaves no prompt to compare replies
        on, so then only the input is known to be free of it."""
        is_same = old.values == new.values and math.isclose(old.chars, new.chars, rel_tol=0.1)
        return is_same and (self.is_steady or (old.producer is None and same_calls and not self.samples))

    def _route(self, supply: KnownSupply, consumer: str, was: KnownRoute) -> KnownRoute | None:
        """None where the consumer could have got none of the values.

        A trace does not show the earlier turns that it forgot, nor that its consumer used to run after its producer.
        So a consumer that runs as often as before could have got what it got then.
        """
        if consumer in supply.to:
            return supply.to[consumer]
        calls_before, calls_now = self.before.step(consumer).calls, self.now.step(consumer).calls
        still_runs = calls_now > 0 and supply.values > 0 and not self._fell(calls_now, calls_before)
        return KnownRoute(offered=was.offered) if still_runs and (self.is_steady or was.carried) else None

    def _is_thinned(self, old: KnownSupply, new: KnownSupply) -> bool:
        """Its texts lack sentences that they had, and have hardly any new ones, as a change in the world would bring.

        That shows a loss inside a tool, or in text that no span holds before its prompt. One or two prompts may only
        have been worded more briefly, and a model that varies may have asked a tool for less.
        """
        may_differ = self.samples and not 0 < old.asked == new.asked
        if may_differ or not old.sentences or (old.kind != "result" and old.values < _SEVERAL):
            return False
        lost, gained = _lost_and_gained(old.sentences, new.sentences)
        return self._fell(1 - lost, 1) and gained <= lost / 3

    @property
    def _spares_losses(self) -> bool:
        """The settings give a known loss more room than the flow has, so they judge what it takes."""
        return max(self.limits.keeps_less, self.limits.strikes_more) > self.limits.flow_falls

    def _fell(self, new: float, old: float) -> bool:
        return is_less(new, old, self.limits.flow_falls)

    def _beyond_chance(self, was: KnownRoute, route: KnownRoute) -> bool:
        """By two standard errors. A few values that all arrived do not show that all always do, if the model varies.

        Such a model may also repeat a small part of a value in one run, and none in the next.
        """
        is_passed_on = was.share > 0.5 or was.lossy or not self.samples
        if is_passed_on and was.reached >= was.offered and not route.reached:
            return True
        share = was.share if self.is_steady else (was.share * was.offered + 0.5) / (was.offered + 1)
        error = math.sqrt(share * (1 - share) * (1 / max(was.offered, 1) + 1 / max(route.offered, 1)))
        return self._fell(route.share, was.share) and was.share - route.share > 2 * error

    def _gets_less(self, was: KnownRoute, route: KnownRoute, supply: KnownSupply, consumer: str) -> bool:
        """More rounds leave each call as many values as before, and a longer reply as many characters of each."""
        if not self._fell(route.reached / max(route.offered, 1), was.reached / max(was.offered, 1)):
            return self._fell(route.chars / max(route.reached, 1), was.chars / was.reached)
        calls_before, calls_now = (max(run.step(consumer).calls, 1) for run in (self.before, self.now))
        reached = route.reached + (0 if self.is_steady else self._by_detour(supply, consumer))
        return self._fell(reached / calls_now, was.reached / calls_before)

    def _by_detour(self, supply: KnownSupply, consumer: str) -> int:
        """How many more values than before it gets from the steps that got the supply, as from a draft's reviser."""
        between = {name for name, route in supply.to.items() if route.reached} - {supply.producer, consumer}
        before, now = (
            sum(route.reached for name in between for route in _between(run, name, consumer).values())
            for run in (self.before, self.now)
        )
        return max(now - before, 0)

    def _new_cuts(self) -> Iterator[Fall]:
        """Text that a program reads by itself is seen only once it is cut, so the earlier flow has no share for it."""
        known = {cut.site: cut for cut in (*self.before.cuts, *self.before.losses)}
        for cut in self.now.cuts if self.before.has_flow else ():
            if cut.keeps is None or cut.limit is None or cut.consumer is None or not self.before.has(cut.consumer):
                continue
            old = known.get(cut.site)
            was = 1 if old is None else old.keeps or 0
            is_tighter = not self.had_limit(cut) if old is None else cut.limit < (old.limit or 0)
            if is_tighter and self._fell(cut.keeps, was):
                yield Fall(cut.producer, "text", cut.key, cut.consumer, was, cut.keeps)


def _lost_and_gained(before: Sequence[int], *now: Sequence[int]) -> tuple[float, float]:
    """As shares of the earlier sample of checksums. A full sample says nothing of those above its highest."""
    highest = min((max(each) for each in (before, *now) if len(each) == SENTENCES_KEPT), default=math.inf)
    had, has = ({n for each in samples for n in each if n <= highest} for samples in ([before], now))
    return len(had - has) / max(len(had), 1), len(has - had) / max(len(had), 1)


def _chars_under(run: KnownRun, supply: KnownSupply, consumer: str, kinds: Sequence[str] = ()) -> int:
    """What arrived under that producer and key. By default a request and a text count as one kind."""
    kinds = kinds or (_GIVEN if supply.kind in _GIVEN else (supply.kind,))
    alike = (run.supplies.get((supply.producer, kind, supply.key)) for kind in kinds)
    return sum(each.to[consumer].chars for each in alike if each and consumer in each.to)


def _offered_all(route: KnownRoute, values: int) -> KnownRoute:
    """In a trace that was split in two, the consumer is offered only the later values, and misses the rest."""
    return route.model_copy(update={"offered": values, "share": route.arrived / values})


def _is_meant(supply: KnownSupply, route: KnownRoute) -> bool:
    """A small part of a text that code put together may be wording that two prompts share, and be edited at will.

    A small part of a few values, out of many, may be a phrase that two texts have in common.
    """
    is_given = supply.kind in _GIVEN and (supply.key or supply.producer)
    is_chance = 2 * route.reached < route.offered and route.share < _STRAY_SHARE
    is_data = route.lossy or ((supply.kind in _MADE or is_given) and not is_chance)
    return route.reached > 0 and (bool(is_data) or route.arrived > route.reached / 2)


def _dead_end(old: KnownSupply, new: KnownSupply) -> list[Fall]:
    """Every value of a producer reached some step, and now none reaches any, perhaps because that step is gone."""
    routes = [route for consumer, route in old.to.items() if consumer != ANSWER and 0 < old.values <= route.reached]
    if not routes or not new.unaccounted or any(route.reached or route.share for route in new.to.values()):
        return []
    return [Fall(*old.name, None, max(route.share for route in routes), 0)]


def _between(run: KnownRun, producer: str | None, consumer: str) -> dict[object, KnownRoute]:
    return {each.name: each.to[consumer] for each in run.flow if each.producer == producer and consumer in each.to}
