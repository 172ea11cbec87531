"""Storing a cut as an event on the first span that its kept part reaches: a model call, a tool or a write to state."""

import functools
import heapq
import itertools
import json
import re
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from handoff_trace.model.payloads import is_message, keys_alike
from handoff_trace.model.repeats import added_to
from handoff_trace.record.guard import guarded, suppressed
from handoff_trace.record.scope import Recording, Scope
from handoff_trace.record.snapshot import LARGE_CHARS, Large, copy_attributes, snapshot
from handoff_trace.record.watch import buffer, empty_fields, loading, operations, standins, tools, wording
from handoff_trace.record.watch.buffer import Cut, Site
from handoff_trace.record.watch.reach import Candidate, Match, letters, letters_in, texts_in
from handoff_trace.record.watch.rewriting import BRACED
from handoff_trace.spans import keys

# A site's cuts begin to be forgotten when this many model calls have passed without one of them arriving.
_PATIENCE = 100
_REMEMBERED = 20_000
# An answer is known by this many letters of its start.
_ANSWER_LETTERS = 40
_LATEST_ANSWERS = 128
# A text of fewer characters is a label, and no body.
_BODY = 60
_MOST_BODIES = 4
# A filled template with fewer letters is found in any prompt by chance.
_LEAST_LETTERS = 8
# Every program names these keys for its chat messages, which says nothing of its other records.
_OF_MESSAGES = ("role", "content", "text")
# More is done with KEY than to `get` it or print it in a template. An optional key is declared or written somewhere.
_NAMED = r"""(?<!\.get\()["']KEY["']|\bKEY\s*:|[(,]\s*KEY\s*=|\.KEY\b(?![^{}\n]*\}\})"""
# KEY stands anywhere but before the colon of a dict that is being written.
_READ = r"""["']KEY["'](?!\s*:)|\.KEY\b|\{KEY[}!:]"""
# KEY stands anywhere but alone in braces.
_MENTIONED = r"\bKEY\b(?! *\})"
# KEY is in the name of a variable or a function.
_DEFINED = r"KEY\w* = |def \w*KEY"


@dataclass(slots=True)
class _Waiting:
    """The cuts of one site that have reached nothing yet."""

    candidates: list[Candidate] = field(default_factory=list)
    until: int = 0


class _Recent(dict[Any, Any]):
    """Forgets its older half when it is full."""

    def put(self, key: object, value: object = True) -> None:
        self[key] = value
        for old in list(self)[: _REMEMBERED // 2] if len(self) > _REMEMBERED else ():
            del self[old]


class _Attacher:
    def __init__(self) -> None:
        self._calls = 0
        self._waiting: dict[Site, _Waiting] = {}
        # Those that no prompt has been searched for. The others are sought only in messages that are new.
        self._fresh: list[Candidate] = []
        self._of_others: deque[Candidate] = deque()
        self._missing: list[tuple[Site, Cut, tuple[bytes, ...]]] = []
        # Each with the letters that begin its texts and its template's result.
        self._arguments: list[tuple[Site, Cut, list[bytes], bytes]] = []
        # By id, the messages of recent prompts, each with its letters; and how many letters that is.
        self._messages: dict[int, tuple[object, bytes]] = {}
        self._letters = 0
        self._latest: list[Any] = []
        # The last prompt that was searched, and its letters.
        self._prompt: tuple[list[Any], bytes] = [], b""
        # What each trace has been told, the answers of models and tools, and how far each window has slid.
        self._told, self._answers, self._slid = _Recent(), _Recent(), _Recent()
        self._picked = _Recent()
        # The fields of templates that some prompt has had something in.
        self._filled: set[tuple[Site, str]] = set()
        # The letters of the latest replies.
        self._replies: deque[bytes] = deque(maxlen=_LATEST_ANSWERS)
        self._unseen: weakref.WeakKeyDictionary[Recording, int] = weakref.WeakKeyDictionary()

    def prompted(self, scope: Scope, messages: list[Any]) -> None:
        self._calls += 1
        self._tell_unseen(scope)
        for window in list(standins.windows.values()):
            window.look()
        self._collect(scope.start_ns)
        fresh = self._take_fresh()
        start, self._latest = added_to(self._latest, messages), messages
        self._mark_wording(scope, messages, start)
        if self._waiting or buffer.literals:
            new = [message for message in messages[start:] if id(message) not in self._messages]
            self._attach_placeholders(scope, new)
            added = b"\0".join(map(self._letters_of, new))
            old = [each for each in self._candidates() if any(probe in added for probe in each.probes)]
            if sought := list(dict.fromkeys(fresh + old)):
                self._attach_cuts(scope, sought, self._letters_of_prompt(messages))
            for each in fresh:
                each.has_arrived |= each.cut.worker == buffer.worker() and each.keeps_only_instructions
        if self._arguments:
            self._attach_arguments(scope, self._letters_of_prompt(messages))
        self._attach_missing(scope)
        self._forget()

    def _mark_wording(self, scope: Scope, messages: list[Any], start: int) -> None:
        """Each trace is read by itself, so its first call also marks the messages that it shares with the last call."""
        new, shared = messages[start:], messages[:start] if self._is_news(scope, "wording") else []
        scope.set({keys.LLM_WORDING: wording.wording_in([*shared, *new]) or None})
        self._attach_fields(scope, [*(each for each in shared[:1] if each.get("role") == "system"), *new])

    def _take_fresh(self) -> list[Candidate]:
        """Another thread's or task's cuts are sought again in its own next prompt, which may be just like this one."""
        fresh, self._fresh, worker = self._fresh, [], buffer.worker()
        own = [each for each in self._of_others if each.cut.worker == worker]
        others = (each for each in (*self._of_others, *fresh) if each.cut.worker != worker and not each.has_arrived)
        self._of_others = deque(others, maxlen=buffer.RING)
        return [each for each in (*own, *fresh) if not each.has_arrived]

    def produced(self, scope: Scope, read: Callable[[], Any]) -> None:
        """A limit that was not reached waits for a prompt."""
        self._collect(time.time_ns())
        if sought := [each for each in self._candidates() if each.is_reached and each.cut.time_ns >= scope.start_ns]:
            self._attach_cuts(scope, sought, letters_in(read()))

    def answered(self, scope: Scope, copy: Any) -> None:
        operations.answered += 1
        for text in texts_in(copy):
            parts = [text]
            if "{" in text:
                with suppressed((ValueError, RecursionError)):
                    parts += texts_in(json.loads(text[text.index("{") : text.rfind("}") + 1]))
            for start in filter(None, map(_start_of, reversed(parts[:200]))):
                self._answers.put(start, scope.trace.id)
            if scope.kind == "llm":
                self._replies.append(letters(text))

    def _answers_in(self, copy: Any) -> tuple[bytes, ...]:
        """Any that one of its texts begins with or was parsed out of, and the latest that stand inside one, as in a
        joined history."""
        starts = [start for start in map(_start_of, texts_in(copy)) if start and start in self._answers]
        if not starts:
            bodies = filter(None, map(_start_of, heapq.nlargest(_MOST_BODIES, texts_in(copy), key=len)))
            starts = [body for body in bodies if any(body in reply for reply in self._replies)]
        if not starts and (inside := letters_in(copy)):
            starts = [start for start in itertools.islice(reversed(self._answers), _LATEST_ANSWERS) if start in inside]
        return tuple(starts)

    def _candidates(self) -> list[Candidate]:
        return [each for waiting in self._waiting.values() for each in waiting.candidates if not each.has_arrived]

    def _collect(self, by_ns: int) -> None:
        for site, noted in buffer.drain():
            # A busy site's latest cuts are timed only now.
            cut = noted._replace(time_ns=by_ns) if noted.time_ns > by_ns else noted
            if cut.operation == "limit" and cut.key == "last" and site.may_retry and not site.logged:
                for start in self._answers_in(snapshot(cut.whole[: cut.length][-1:])):
                    self._picked.put(start)
            if cut.operation == "missing_key":
                self._collect_missing(site, cut)
            elif cut.operation in ("unused_argument", "unread_variable"):
                self._collect_argument(site, cut._replace(whole=snapshot(cut.whole)))
            elif (candidate := Candidate.of(site, cut)) and self._is_worth_following(candidate):
                waiting = self._waiting.setdefault(site, _Waiting(until=self._calls + _PATIENCE))
                waiting.candidates.append(candidate)
                self._fresh.append(candidate)
        del self._missing[: -buffer.RING], self._fresh[:-_REMEMBERED], self._arguments[:-_LATEST_ANSWERS]

    def _collect_missing(self, site: Site, cut: Cut) -> None:
        if cut.key not in operations.found_keys:
            copy = snapshot(cut.whole)
            held = self._answers_in(copy)
            has_body = not held and cut.part == "" and _has_an_unread_body(copy)
            is_named = _is_in_sources(_NAMED, str(cut.key), len(buffer.sources))
            is_named = is_named and not (has_body and cut.key in _OF_MESSAGES)
            if held or cut.unit == "state" or (has_body and not is_named):
                operation: keys.Operation = "missing_key" if is_named else "unnamed_key"
                self._missing.append((site, cut._replace(whole=copy, operation=operation), held))
            elif not is_named and (whole := _meant(site, cut, copy)) is not None:
                self._missing.append((site, cut._replace(whole=whole, operation="unnamed_key"), ()))

    def _collect_argument(self, site: Site, cut: Cut) -> None:
        if cut.operation == "unread_variable" and not self._answers_in(cut.whole):
            return
        result = snapshot(cut.part)
        inside, starts = letters_in(result), list(filter(None, map(_start_of, texts_in(cut.whole))))
        if any(start in inside for start in starts):
            operations.used_arguments.add((site, str(cut.key)))
        elif starts and (shown := _start_of(max(texts_in(result), key=len, default=""), _LEAST_LETTERS)):
            self._arguments.append((site, cut._replace(part=None), starts, shown))

    def _is_worth_following(self, each: Candidate) -> bool:
        """To take a list's first or last item is so common that it counts only where an answer is passed over.

        A loop that checks `attempts[-1]` and asks again has looked at each answer, and passes over none.
        """
        is_pick = each.cut.operation == "limit" and each.cut.key is not None
        return not is_pick or any(start not in self._picked for start in self._answers_in(each.neighbour()))

    def _forget(self) -> None:
        room = buffer.HALF_BYTES
        for site, waiting in reversed(list(self._waiting.items())):
            candidates = [each for each in waiting.candidates if not each.has_arrived][-buffer.RING :]
            room -= sum({id(each.whole): each.weight for each in candidates}.values())
            is_stale = waiting.until < self._calls
            if is_stale:
                waiting.until = self._calls + _PATIENCE // 2
            if is_stale or room < 0:
                # The latest stays, since a batch may cut thousands of texts before it sends the first.
                del candidates[: len(candidates) // 2]
            waiting.candidates = candidates
            if not candidates:
                del self._waiting[site]
        if self._of_others:
            kept = set(self._candidates())
            self._of_others = deque(each for each in self._of_others if each in kept)
        if self._letters > buffer.HALF_BYTES * 2 or len(self._messages) > _REMEMBERED:
            self._messages, self._letters = {}, 0

    def _letters_of_prompt(self, messages: list[Any]) -> bytes:
        """An agent's prompt is its last one and a little more, so only that much is read."""
        before = self._prompt[0]
        added = messages[len(before) :] if messages[: len(before)] == before else messages
        start = [self._prompt[1]] if len(added) < len(messages) else []
        self._prompt = list(messages), b"\0".join([*start, *map(self._letters_of, added)])
        return self._prompt[1]

    def _letters_of(self, message: Any) -> bytes:
        if (known := self._messages.get(id(message))) is None:
            known = self._messages[id(message)] = (message, letters_in(message["parts"]))
            self._letters += len(known[1])
        return known[1]

    def _attach_cuts(self, scope: Scope, sought: list[Candidate], seen: bytes) -> None:
        """A text may be cut twice on its way, so what a cut was made from is searched for the cuts before it."""
        found = _arrivals(sought, seen)
        for later in found:
            earlier = [each for each in sought if not each.has_arrived and each.whole is not later.whole]
            if later.is_reached and earlier:
                found += _arrivals(earlier, letters_in(later.whole_copy()), later)
            if waiting := self._waiting.get(later.site):
                waiting.until = self._calls + _PATIENCE
        for each in sorted(found, key=lambda each: each.cut.time_ns):
            if self._is_news(scope, each.site, each.identity()):
                _store(scope, each.site, each.cut, self._described(each))

    def _is_news(self, scope: Scope, *what: object) -> bool:
        is_news = (key := (scope.trace.id, *what)) not in self._told
        self._told.put(key)
        return is_news

    def _described(self, each: Candidate) -> dict[str, Any]:
        measures = {keys.WATCH_LIMIT: each.limit, keys.WATCH_LENGTH: each.length, keys.WATCH_UNIT: each.unit}
        if not each.is_reached:
            return measures
        whole, kept = each.whole_copy(self._already_left(each)), snapshot(each.kept())
        payloads = copy_attributes(keys.PRODUCED, whole) | copy_attributes(keys.SEEN, kept)
        if type(whole) is str and len(whole) > LARGE_CHARS:
            # A long text that is sent a chunk at a time must not be stored again with each.
            if hash(whole) in self._told:
                payloads |= {keys.PRODUCED: Large(whole), keys.type_key(keys.PRODUCED): "json"}
            self._told.put(hash(whole))
        marks = {keys.WATCH_RANKED: each.cut.ranked or None, keys.WATCH_LOOPED: each.site.looped or None}
        return measures | payloads | marks

    def _already_left(self, each: Candidate) -> int:
        """How many of a list's first items were stored when the same window last slid over it."""
        if each.is_text or not each.start or each.stop < each.size:
            return 0

        def mark(start: int) -> object:
            return each.site, start, *(hash(letters_in(snapshot(each.whole[at]))) for at in (0, start - 1, start))

        starts = range(each.start - 1, max(each.start - 50, 0), -1)
        before = next((start for start in starts if self._slid.pop(mark(start), None)), 0)
        self._slid.put(mark(each.start))
        return before

    def _attach_arguments(self, scope: Scope, seen: bytes) -> None:
        """To the first prompt that holds the filled template, unless that has the argument from elsewhere."""
        # Of a function's templates that all lack it, the likeliest to be meant is one that takes nothing, or the last.
        here = sorted((each for each in self._arguments if each[3] in seen), key=lambda e: "{" not in e[0].expression)
        arrived = {(each[0].function, each[1].key): each for each in here}.values()
        self._arguments = [each for each in self._arguments if each[3] not in seen]
        # A template that asked an argument for a field which it lacks does have a place for that argument.
        seen += b"".join(letters_in(cut.whole) for site, cut, _ in self._missing if site.function == buffer.TEMPLATE)
        for site, cut, starts, _ in arrived:
            is_unused = (site, cut.key) not in operations.used_arguments and not any(each in seen for each in starts)
            # Every template that is given a whole mapping leaves out the value that none of them takes.
            where = site if cut.operation == "unused_argument" else None
            if is_unused and self._is_news(scope, where, cut.key, hash(tuple(starts))):
                _store(scope, site, cut, copy_attributes(keys.PRODUCED, cut.whole))

    def _attach_missing(self, scope: Scope) -> None:
        """To the next call of the trace, thread or task that asked, of a task that this started, or of the trace that
        gave the answer."""
        missing, self._missing = self._missing, []
        for site, cut, held in missing:
            if cut.key in operations.found_keys:
                continue
            is_its_trace = scope.trace.id in (cut.worker, *map(self._answers.get, held))
            if not is_its_trace and not buffer.works_for(cut.worker):
                self._missing.append((site, cut, held))
            elif self._is_news(scope, site, cut.key, hash(held)):
                payloads = copy_attributes(keys.PRODUCED, cut.whole) | copy_attributes(keys.SEEN, snapshot(cut.part))
                _store(scope, site, cut, payloads)

    def _attach_fields(self, scope: Scope, messages: list[Any]) -> None:
        """A history is empty until the first answer. That a field gets filled is told only where it was empty too."""
        for text in texts_in([each["parts"] for each in messages if each.get("role") in ("user", "system")]):
            for site, name, is_empty in empty_fields.fields_in(text):
                cut = Cut(time.time_ns(), None, None, operation="empty_field", key=name)
                if not is_empty:
                    self._filled.add((site, name))
                elif operations.answered and self._is_news(scope, site, name, hash(text)):
                    self._told.put((scope.trace.id, site, name))
                    _store(scope, site, cut, {})
                if (site, name) in self._filled and self._told.pop((scope.trace.id, site, name), None):
                    _store(scope, site, cut._replace(operation="filled_field"), {})

    def _attach_placeholders(self, scope: Scope, messages: list[Any]) -> None:
        for message in messages if buffer.literals else ():
            for text in texts_in(message["parts"]):
                for placeholder in filter(buffer.literals.get, dict.fromkeys(BRACED.findall(text))):
                    if found := _literal_in(text, placeholder):
                        self._attach_literal(scope, found, placeholder, text, message.get("role") == "assistant")

    def _attach_literal(self, scope: Scope, found: buffer.Literal, placeholder: str, text: str, is_reply: bool) -> None:
        """A reply, or an example of one, may hold a placeholder on purpose."""
        site = found.f_site if found.lacks_f else None if is_reply else found.site
        if site and self._is_news(scope, site, placeholder, hash(text)):
            key = placeholder.strip("{ }")
            cut = Cut(time.time_ns(), None, None, operation=_kind_of_placeholder(found, key), key=key)
            _store(scope, site, cut, {keys.SEEN: found.text})

    def _tell_unseen(self, scope: Scope) -> None:
        loading.note_unwatched_modules()
        told = self._unseen.get(scope.recording, 0)
        self._unseen[scope.recording] = len(buffer.unseen)
        if phrases := buffer.unseen[told:]:
            Scope("remark", "unseen", scope.recording, {keys.UNSEEN: phrases}, trace=scope.trace).end()


def _arrivals(sought: list[Candidate], seen: bytes, later: Candidate | None = None) -> list[Candidate]:
    """The cuts that reached it. `later` is the cut that was made from `seen`, if that is no span's."""
    claims: dict[object, list[tuple[int, Candidate]]] = {}
    for match, each in _matches(sought, seen):
        if later is None or each.feeds(later):
            claims.setdefault(match.claim, []).append((match.overrun, each))
    arrived = []
    for rivals in claims.values():
        best = min(rivals, key=lambda pair: (pair[0], pair[1].site.logged, -pair[1].cut.time_ns))[1]
        arrived.append(best)
        for _, each in rivals:
            # The same line may have cut the same text for another request, which is yet to be sent.
            each.has_arrived = each is best or each.site is not best.site
    return arrived


def _matches(sought: list[Candidate], seen: bytes) -> list[tuple[Match, Candidate]]:
    """Requests that run side by side may cut texts that begin alike. Each then takes the cut that it made itself."""
    found, worker = [(match, each) for each in sought if (match := each.match(seen))], buffer.worker()
    own = {(each.site, match.spot) for match, each in found if each.cut.worker == worker}
    return [(match, each) for match, each in found if each.cut.worker == worker or (each.site, match.spot) not in own]


@functools.lru_cache(maxsize=_LATEST_ANSWERS)
def _is_in_sources(pattern: str, key: str, files: int) -> bool:
    """`files` is how many are watched so far, so that the answer is worked out again after an import."""
    use = re.compile(pattern.replace("KEY", re.escape(key)))
    return any(key in source and use.search(source) for source in list(buffer.sources.values()))


def _kind_of_placeholder(literal: buffer.Literal, key: str) -> keys.Operation:
    if literal.lacks_f:
        return "missing_f"
    uses = [(_MENTIONED, key), *((_DEFINED, word) for word in key.split("_") if len(word) > 3)]
    is_named = not key.isidentifier() or any(_is_in_sources(*use, len(buffer.sources)) for use in uses)
    return "placeholder" if is_named else "unnamed_placeholder"


def _meant(site: Site, cut: Cut, record: Any) -> dict[str, Any] | None:
    """The record may hold settings, so this is only its keys like the missing one, with the prose that the function
    does not read. None if there is nothing to tell. Without such a key, a baseline can tell that the miss is new."""
    alike = keys_alike(str(cut.key), record) if cut.key in site.strings else []
    unread = (name for name in alike if name not in site.strings and type(record[name]) is type(cut.part))
    prose = {name: record[name] for name in unread if any(text.count(" ") > 3 for text in texts_in(record[name]))}
    has_a_body = cut.part == "" and any(len(text) >= _BODY for text in texts_in(record))
    return dict.fromkeys(alike) | prose if has_a_body or (prose and not cut.part) else None


def _has_an_unread_body(record: Any) -> bool:
    """Whether its longest text lies under a key that the program never reads, as a search's hit may."""
    is_record = type(record) is dict and not is_message(record)
    texts = {key: value for key, value in record.items() if type(value) is str} if is_record else {}
    key = max(texts, key=lambda key: len(texts[key]), default="")
    is_asked_for = key in operations.found_keys or _is_in_sources(_READ, key, len(buffer.sources))
    return len(texts.get(key, "")) >= _BODY and not is_asked_for


def _start_of(text: str, least: int = _ANSWER_LETTERS // 2) -> bytes | None:
    start = letters(text[: 4 * _ANSWER_LETTERS])[:_ANSWER_LETTERS]
    return start if len(start) >= least else None


def _literal_in(text: str, placeholder: str) -> buffer.Literal | None:
    """The literal that has the same words around the placeholder as the text has. Others may have been filled."""
    best, most = None, -1
    seen = letters(text)
    for literal in buffer.literals.get(placeholder, ()):
        before, _, after = literal.text.partition(placeholder)
        around = letters(re.split(r"[{}]", before)[-1] + placeholder + re.split(r"[{}]", after)[0])
        if around in seen and len(around) >= most:
            best, most = literal, len(around)
    return best


def _store(scope: Scope, site: Site, cut: Cut, more: Mapping[str, Any]) -> None:
    attributes = {
        keys.WATCH_OPERATION: cut.operation,
        keys.FILE: site.file,
        keys.LINE: site.line,
        keys.FUNCTION: site.function,
        keys.WATCH_CALLERS: [name.rpartition("<locals>.")[2] for name in cut.stack if name[-1:] != ">"] or None,
        keys.WATCH_CODE: site.code,
        keys.WATCH_EXPRESSION: site.expression,
        keys.WATCH_ACCEPTED: site.accepted,
        keys.KEY: cut.key,
    }
    scope.add_event(keys.WATCH_EVENT, {**attributes, **more}, cut.time_ns)


_attacher = _Attacher()


def _copy(attributes: Mapping[str, Any], key: str, *, is_json: bool = False) -> Any:
    value = attributes[key]
    if type(value) is Large:
        return value.copy
    return json.loads(value) if is_json or keys.type_key(key) in attributes else value


@guarded
def observe(scope: Scope, attributes: Mapping[str, Any]) -> None:
    """Told of a span's start, and of each prompt, reply, result and write to state as it is recorded."""
    with tools.lock:
        if attributes.get(keys.KIND) == "tool":
            tools.started(scope)
        if keys.INPUT_MESSAGES in attributes:
            messages = _copy(attributes, keys.INPUT_MESSAGES, is_json=True)
            _attacher.prompted(scope, messages)
            tools.prompted(messages)
        if keys.OUTPUT_MESSAGES in attributes:
            parts = [part for each in _copy(attributes, keys.OUTPUT_MESSAGES, is_json=True) for part in each["parts"]]
            _attacher.answered(scope, [part.get("arguments", part.get("content")) for part in parts])
            if loading.is_installed:
                tools.asked([part for part in parts if part.get("type") == "tool_call"])
        for key in (keys.OUTPUT, keys.PRODUCED):
            if key in attributes:
                _attacher.produced(scope, read := functools.partial(_copy, attributes, key))
                if scope.kind == "tool":
                    _attacher.answered(scope, read())
