"""What tells whether a tool's cut result mattered: what was cut, and what the model did next."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from handoff_trace.analysis.ledger.flow import Flow
from handoff_trace.analysis.ledger.gaps import Gap
from handoff_trace.analysis.ledger.values import texts_of
from handoff_trace.analysis.match.cuts import telling_marker
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Call, Tool, ToolCall
from handoff_trace.spans.payload import Payload

_SAVED = re.compile(r"(?:saved|written) to:? [^\n]*?([\w-]+\.\w+)\.?(?:\s|$)")
_FAILURE = re.compile(
    r"""^(?:[ \t=-]*(?:(?:FAIL|FAILED|ERROR|FATAL|Traceback|not\ ok)\b|\(fail\)|[✗✕✘×]\ )
    |(?:\w*[Ee]rror\S*|panic|fatal):\ |\S+[:\d]\ error\b|\S+\ (?:\.+\ )?(?:FAILED|ERROR)\b
    |.{0,80}\b[1-9]\d*\ (?:failed|failing)\b).*""",
    re.MULTILINE | re.VERBOSE,
)
_SAMPLE = re.compile(r"\b(?:head|tail) -|\| ?(?:head|tail)\b")
_CHANGED_FILE = re.compile(r"^diff --git a/.*/(.+)", re.MULTILINE)
_OWN_LIMIT = re.compile(r"max\w*tokens\W+(\d{1,9})")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WORD = re.compile(r"[^\W\d_]+")
_PASS = re.compile(r"\b(?:PASS|PASSED|passed|ok)\b|\(pass\)|[✓✔]")
# A file's path, alone or before a line of that file; or such a line's number.
_HIT = re.compile(r"[^\s:]*[/.][^\s:]*(?:$|:(?!:)|-\d+-)|\d+[:-](?!\d\d\b)|--$")
_PATH = re.compile(r"[^\s:]*[/.][^\s:]*")
_AMOUNT = re.compile(r"(\d[\d,]{0,20}) (?:more )?(char|byte|token|line)")
_CHARACTERS = {"char": 1, "byte": 1, "token": 4, "line": 80}
# A call is compared with those in this many of the model's replies before it, and after it.
_NEAR = 5
# So many words in a row are not shared by chance.
_SENTENCE, _MOST_WORDS = 16, 5000


@dataclass
class CutResult:
    flow: Flow
    tool: Tool
    # The message that the model got.
    shown: str

    @cached_property
    def failure(self) -> str | None:
        """A line that tells of a failure and that no prompt has. A search may only have found such words."""
        lines = () if self._is_mostly(_HIT.match) else (found[0].strip() for found in _FAILURE.finditer(self._whole))
        unsent = (line for line in lines if not self.flow.prompted.holds(self.flow.words(line).words))
        return next((line for line in unsent if not any(map(_words_of(line).issubset, self._later_failures))), None)

    @property
    def has_failed(self) -> bool:
        """By the part that the model saw."""
        return _FAILURE.search(_COLOUR.sub("", self.shown)) is not None

    @property
    def hides_a_failure(self) -> bool:
        is_being_read = any(not self.flow.answers.get(each.id) for each in self._openings)
        return not self.has_failed and not is_being_read and self.failure is not None

    @property
    def went_on(self) -> bool:
        """The model did not answer straight from the part that it had."""
        return all(_asked([call]) for call in self._replies[1][:1])

    @property
    def was_opened(self) -> bool:
        return any(each.id not in self.flow.failed_calls for each in self._openings)

    @property
    def was_asked_again(self) -> bool:
        """A call is known by the words that the calls before it lacked, which leaves out a folder that all name."""
        before, after = self._replies
        own, later = self._words(self.tool.input), [each.arguments for each in _asked(after[:_NEAR])]
        telling = own - self._words([each.arguments for each in _asked(before[-_NEAR:])]) or own
        command = next(iter(texts_of(self.tool.input)), "")
        is_extended = " " in command and any(text.startswith(command) for text in texts_of(later))
        shared = (len(telling & self._words(arguments)) for arguments in later)
        return is_extended or any(2 * count >= max(len(telling), 1) for count in shared) or self._was_read_by_file

    @property
    def is_listing(self) -> bool:
        """Its lines are a search's hits, or begin alike as records do, and the model went on; or are only paths."""
        starts = [found[0] for line in self._lines[:300] if (found := _WORD.search(line))]
        is_alike = self._is_mostly(_HIT.match) or 5 * len(set(starts)) < len(starts)
        return (is_alike and self.went_on) or self._is_mostly(_PATH.fullmatch)

    @property
    def was_browsed(self) -> bool:
        """The model saw both ends and went on. A diff is printed to be read whole, as for a review."""
        return self.went_on and self._marker not in self.shown[-100:] and not _CHANGED_FILE.search(self.shown)

    @property
    def is_sample(self) -> bool:
        """The call has a `| head`, or a limit in tokens that is about what was shown."""
        limits = map(int, _OWN_LIMIT.findall(as_text(self.tool.input)))
        has_own_limit = any(3 * limit < len(self.shown) < 6 * limit for limit in limits)
        return has_own_limit or any(map(_SAMPLE.search, texts_of(self.tool.input)))

    @property
    def is_own_work(self) -> bool:
        """It repeats what the model wrote, as a diff of its edits or the answer to posting a comment does."""
        written = self.flow.search(texts_of([self.tool.input, *(each.arguments for each in _asked(self._replies[0]))]))
        words = self.flow.words(self._whole).words.split()[:_MOST_WORDS]
        runs = (" ".join(words[at : at + _SENTENCE]) for at in range(0, len(words) - _SENTENCE + 1, _SENTENCE // 2))
        return not self._is_mostly(_HIT.match) and any(map(written.contains, runs))

    @property
    def only_passes(self) -> bool:
        """A run's failures are summed up at its end, so that must be known."""
        has_its_end = self.tool.output != self.shown or self._marker not in self.shown[-100:]
        has_passed = self.tool.status != "failed" and self._is_mostly(_PASS.search)
        return has_its_end and has_passed and not _FAILURE.search(self._whole)

    @property
    def is_slight(self) -> bool:
        """By its marker, five times as much was shown as was cut, and nothing in that failed."""
        amount = _AMOUNT.search(self._marker)
        cut = int(amount[1].replace(",", "")) * _CHARACTERS[amount[2]] if amount else len(self.shown)
        return 5 * cut < len(self.shown) and not self.has_failed

    @property
    def is_within_limit(self) -> bool:
        """With no amount given, the sign of a cut is a part of what was printed, if longer results came whole."""
        if self.tool.output != self.shown or _AMOUNT.search(self._marker) or _SAVED.search(self.shown):
            return False
        alike = (pairs for each, pairs in self.flow.answers.items() if self.flow.tool_names.get(each) == self.tool.name)
        longer = (answer.text for pairs in alike for _, answer in pairs if len(answer.text) > 1.2 * len(self.shown))
        return not all(map(telling_marker, longer))

    @property
    def _was_read_by_file(self) -> bool:
        """Of the files whose changes were cut from a diff, the model's next calls name at least half."""
        seen = _CHANGED_FILE.findall(self.shown.partition(self._marker or "\0")[0])
        cut = {*seen[-1:], *_CHANGED_FILE.findall(self._whole if self.tool.output != self.shown else "")[len(seen) :]}
        later = as_text([each.arguments for each in _asked(self._replies[1][: 4 * _NEAR])]) if cut else ""
        return 2 * sum(name in later for name in cut) >= max(len(cut), 1)

    @cached_property
    def _openings(self) -> list[ToolCall]:
        """The later calls that name the file in which, as the message said, the whole is saved."""
        saved = _SAVED.search(self.shown, 0, 1000)
        return [each for each in _asked(self._replies[1]) if saved[1] in as_text(each.arguments)] if saved else []

    @cached_property
    def _later_failures(self) -> list[set[str]]:
        """The words of each failure in the next results. A second run may name the same test in another order."""
        answers = (pair for each in _asked(self._replies[1][:_NEAR]) for pair in self.flow.answers.get(each.id, ()))
        return [_words_of(found[0]) for _, answer in answers for found in _FAILURE.finditer(answer.text)]

    @cached_property
    def _marker(self) -> str:
        return telling_marker(self.shown) or ""

    @cached_property
    def _replies(self) -> tuple[list[Call], list[Call]]:
        """The same agent's calls before the one that asked for the tool, and after it, in any turn."""
        trace, asker = self.flow.trace, self.flow.requests[self.tool.id][0]

        def agent_of(call: Call) -> tuple[str, str | None]:
            step = trace.owner_of(call)
            return step.name, step.parent_id

        own = [call for call in trace.calls if agent_of(call) == agent_of(asker)]
        at = next((place for place, call in enumerate(own) if call is asker), 0)
        return own[:at], own[at + 1 :]

    @cached_property
    def _whole(self) -> str:
        """As much of the result as the trace holds."""
        return _COLOUR.sub("", as_text(self.tool.output))

    @cached_property
    def _lines(self) -> list[str]:
        return list(filter(str.strip, self._whole.splitlines()))

    def _is_mostly(self, fits: Callable[[str], object]) -> bool:
        return 2 * len(list(filter(fits, self._lines))) > max(len(self._lines), 5)

    def _words(self, arguments: Payload) -> set[str]:
        return {word for text in texts_of(arguments) for word in self.flow.words(text).words.split() if len(word) > 2}


# Several rules ask about one gap.
_FOUND = WeakKeyDictionary[Gap, CutResult | None]()


def _words_of(line: str) -> set[str]:
    """Without the progress and the time that a runner adds."""
    return set(re.findall(r"[^\W\d]\w+", line))


def _asked(calls: list[Call]) -> list[ToolCall]:
    return [each for call in calls for reply in call.replies for each in reply.tool_calls]


def cut_result(gap: Gap) -> CutResult | None:
    """None unless the gap is in the result of a tool that a model asked for."""
    if gap not in _FOUND:
        _FOUND[gap] = _cut_result(gap)
    return _FOUND[gap]


def _cut_result(gap: Gap) -> CutResult | None:
    flow, span_id = gap.flow, gap.route.handoff.writes[0].span_id or ""
    tool = flow.trace.by_id.get(span_id)
    if not isinstance(tool, Tool) or span_id not in flow.requests:
        return None
    answer = flow.answer_to(flow.requests[span_id][1], tool)[1]
    return CutResult(flow, tool, answer.text) if answer else None


def logged(evidence: Callable[[CutResult], object]) -> Callable[[Gap], object]:
    """A rule's test for transcripts. A recorded program's owner can mend a limit, so is told of each cut."""
    return lambda gap: gap.flow.is_rebuilt and (cut := cut_result(gap)) and evidence(cut)


def is_only_mentioned(gap: Gap) -> bool:
    """In a transcript, a marker that is in no tool's result and gives no amount, as in an agent's own manual."""
    is_result = gap.route.noun == "result"
    return gap.flow.is_rebuilt and not is_result and not _AMOUNT.search(telling_marker(gap.route.produced) or "")


def is_inherited(gap: Gap) -> bool:
    """The marker is in a tool's result that a fork was given with its parent's history."""
    answers = (answer for pairs in gap.flow.answers.values() for _, answer in pairs)
    return gap.flow.is_rebuilt and gap.route.noun != "result" and any(gap.route.produced == a.text for a in answers)
