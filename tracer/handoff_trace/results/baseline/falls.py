"""Where a run's flow has fallen behind an earlier one's, by more than a model's own variation explains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from handoff_trace.results.baseline.known import KnownLoss, KnownRoute, KnownRun, KnownSupply
from handoff_trace.results.routes import ANSWER

# Shares are rounded in the file, and a figure that lies on a limit must not fall to either side by that.
SLACK = 0.01
# Replies this short, such as labels, have the same length from run to run even where a model samples.
_LABEL = 20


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


def is_less(new: float, old: float, per_cent: float) -> bool:
    return new < old and 100 * (1 - new / old) > per_cent - SLACK


def falls(before: KnownRun, now: KnownRun, per_cent: float) -> list[Fall]:
    """The largest first. A producer or consumer that did not run both times is not compared."""
    supplies = {supply.name: supply for supply in now.flow}
    pairs = [(old, supplies[old.name]) for old in before.flow if old.name in supplies]
    is_steady = any(_is_same(old, new) for old, new in pairs if old.kind == "reply" and old.chars > _LABEL * old.values)
    runs = _Runs(before, now, per_cent, is_steady)
    found = [fall for old, new in pairs for fall in [*runs.falls_of(old, new)] or _dead_end(old, new)]
    told = {(fall.producer, fall.consumer) for fall in found}
    found += [fall for fall in _new_cuts(before, now, per_cent) if (fall.producer, fall.consumer) not in told]
    return sorted(found, key=lambda fall: fall.after - fall.before)


def _is_same(old: KnownSupply, new: KnownSupply) -> bool:
    return (old.values, old.chars) == (new.values, new.chars)


@dataclass(frozen=True, slots=True)
class _Runs:
    before: KnownRun
    now: KnownRun
    per_cent: float
    # Some step's replies are just as long as they were, so the model repeats itself and a change comes from the code.
    is_steady: bool

    def falls_of(self, old: KnownSupply, new: KnownSupply) -> Iterator[Fall]:
        for consumer, was in old.to.items():
            if consumer == ANSWER or not was.reached or (route := new.to.get(consumer)) is None:
                continue
            calls = self.before.step(consumer).calls, self.now.step(consumer).calls
            is_repeat = self.is_steady and _is_same(old, new) and (was.offered, calls[0]) == (route.offered, calls[1])
            if self._fell(route.share, was.share):
                if is_repeat or (self._beyond_chance(was, route) and self._gets_less(was, route, *calls)):
                    yield Fall(*old.name, consumer, was.share, route.share)
            elif is_repeat and self._fell(route.prompted, was.prompted) and not self._fell(route.chars, was.chars):
                yield Fall(*old.name, consumer, 1, route.prompted / was.prompted, in_fewer_calls=True)

    def _fell(self, new: float, old: float) -> bool:
        return is_less(new, old, self.per_cent)

    def _beyond_chance(self, was: KnownRoute, route: KnownRoute) -> bool:
        """By two standard errors. A few values that all arrived do not show that all always do, if the model varies."""
        if was.reached >= was.offered and not route.reached:
            return True
        share = was.share if self.is_steady else (was.share * was.offered + 0.5) / (was.offered + 1)
        error = math.sqrt(share * (1 - share) * (1 / max(was.offered, 1) + 1 / max(route.offered, 1)))
        return was.share - route.share > 2 * error

    def _gets_less(self, was: KnownRoute, route: KnownRoute, calls_before: int, calls_now: int) -> bool:
        """Another route leaves each call as many values as before, and a longer reply as many characters of each."""
        if self._fell(route.reached / max(route.offered, 1), was.reached / max(was.offered, 1)):
            each_call = route.reached / max(calls_now, 1), was.reached / max(calls_before, 1)
            return self._fell(*each_call) or not route.reached
        return self._fell(route.chars / max(route.reached, 1), was.chars / was.reached)


def _dead_end(old: KnownSupply, new: KnownSupply) -> list[Fall]:
    """Every value of a producer reached some step, and now none reaches any, perhaps because that step is gone."""
    routes = [route for consumer, route in old.to.items() if consumer != ANSWER and 0 < old.values <= route.reached]
    if not routes or not new.unaccounted or any(route.reached or route.share for route in new.to.values()):
        return []
    return [Fall(*old.name, None, max(route.share for route in routes), 0)]


def _new_cuts(before: KnownRun, now: KnownRun, per_cent: float) -> Iterator[Fall]:
    """Text that a program reads by itself is seen only once it is cut, so the earlier flow has no share for it."""
    known = {cut.site: cut for cut in (*before.cuts, *before.losses)}
    for cut in now.cuts if before.has_flow else ():
        old = known.get(cut.site)
        was = 1 if old is None else old.keeps or 0
        if cut.keeps is not None and is_less(cut.keeps, was, per_cent) and _is_tighter(cut, old, before):
            yield Fall(cut.producer, "text", cut.key, cut.consumer, was, cut.keeps)


def _is_tighter(cut: KnownLoss, old: KnownLoss | None, before: KnownRun) -> bool:
    if cut.limit is None or cut.consumer is None or not before.has(cut.consumer):
        return False
    if old is not None:
        return cut.limit < (old.limit or 0)
    same_limit = (each for each in (*before.cuts, *before.losses) if (each.step, each.limit) == (cut.step, cut.limit))
    return not had_limit(before, cut) and not any(same_limit)


def had_limit(before: KnownRun, cut: KnownLoss) -> bool:
    """Whether the earlier run had the same limit, and no value that was long enough for it."""
    if cut.kind == "output_cut":
        return 0 < before.step(cut.producer).most_tokens <= (cut.limit or 0)
    return any(cut.limit in before.step(name).limits for name in (cut.step, cut.consumer))


def is_mended(loss: KnownLoss, before: KnownRun, now: KnownRun) -> bool:
    """Whether a loss that is no longer found is seen to be gone: its steps still run, and more arrives."""
    if not all(map(now.has, (loss.producer, loss.step, loss.consumer))):
        return False
    if loss.kind not in ("truncated", "dropped") or loss.consumer is None:
        return True
    was, routes = (_between(run, loss.producer, loss.consumer) for run in (before, now))
    lossy = {name: route.share for name, route in was.items() if route.lossy and name in routes}
    if lossy:
        return any(routes[name].share > share or routes[name].share == 1 for name, share in lossy.items())
    old, new = before.step(loss.consumer), now.step(loss.consumer)
    if old.calls and new.calls:
        return new.chars / new.calls > old.chars / old.calls
    return any(route.share > (loss.keeps or 0) for route in routes.values())


def _between(run: KnownRun, producer: str | None, consumer: str) -> dict[object, KnownRoute]:
    return {each.name: each.to[consumer] for each in run.flow if each.producer == producer and consumer in each.to}
