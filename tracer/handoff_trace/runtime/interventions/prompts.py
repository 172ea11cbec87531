"""Putting lost text back into a request."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from handoff_trace.providers.api import ModelRequest
from handoff_trace.runtime.interventions.inputs import shared_start
from handoff_trace.runtime.interventions.instructions import PromptEdit, SettingEdit

SHORT = 20
SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: repr(text)[1:-1],
)
# What code writes where it has cut. Left beside the whole text, it would tell the model that some is missing.
_MARKER = re.compile(
    r"(?:\s*(?:\.{3}|…))?(?:\s*[\[(<][^\n\])>]{0,80}(?:truncat|omitted|\.{3}|…)[^\n\])>]{0,80}[\])>])?"
)
_LONGEST_MARKER = 300


def put_back(request: ModelRequest, edit: PromptEdit, source: str = "", made: Sequence[str] = ()) -> ModelRequest:
    """The request with the edit made, or itself where there is nothing to do.

    `made` holds the texts that the edit's producer has made, latest first, if they may differ from the recorded ones.
    """
    prompt = _Prompt(request, source)
    stale = [cut for cut in edit.cuts if cut.whole not in made]
    renewed = (
        (stale or not edit.cuts) and edit.least_kept and any(prompt.extend(each, edit.least_kept) for each in made)
    )
    for cut in edit.cuts:
        if not (renewed and cut in stale) and not prompt.swap(cut.kept, cut.whole) and edit.least_kept:
            prompt.extend(cut.whole, SHORT)
    addition = made[0] if edit.is_whole and made and edit.addition not in made else edit.addition
    if addition and not prompt.holds(addition):
        prompt.add(addition, [*made, edit.after] if edit.after else [], edit.label)
    texts = iter(prompt.texts)
    return request.editing(lambda role, text: next(texts))


def with_setting(request: ModelRequest, edit: SettingEdit) -> ModelRequest:
    *outer, name = edit.path
    change: dict[str, object] = {name: edit.value}
    for section in outer:
        change = {section: (request.body.get(section) or {}) | change}
    return replace(request, body=request.body | change)


class _Prompt:
    def __init__(self, request: ModelRequest, source: str) -> None:
        self._source = source
        self._roles: list[str] = []
        self.texts: list[str] = []
        request.editing(self._note)

    def _note(self, role: str, text: str) -> str:
        self._roles.append(role)
        self.texts.append(text)
        return text

    def holds(self, part: str) -> bool:
        return any(_occurrences(text, spell(part)) for text in self.texts for spell in SPELLINGS)

    def swap(self, kept: str, whole: str) -> bool:
        """Replace the last copy of the remnant that is no part of the user's text, nor of the whole."""
        for spell in SPELLINGS:
            for place, start, end in self._copies(spell(kept), spell(whole)):
                text, complete = self.texts[place], spell(whole).strip()
                # A cut that fell beside a space kept it. One that alone parts two words is the prompt's own.
                start -= kept.startswith(" ") and text.endswith(("  ", "\n "), 0, start)
                end += kept.endswith(" ") and text[end : end + 2] in (" ", "  ", " \n")
                self.texts[place] = text[:start] + complete + text[_end_of_cut(text, start, end, complete) :]
                return True
        return False

    def extend(self, whole: str, least: int) -> bool:
        """Make a text whole of which the prompt has the start or the end, and at least so much."""
        if len(whole) <= least or self.holds(whole):
            return False
        head = max((_longest_start(text, whole, least) for text in self.texts), default=0)
        tail = 0 if head else max((_longest_start(text[::-1], whole[::-1], least) for text in self.texts), default=0)
        return bool(head or tail) and self.swap(whole[:head] if head else whole[-tail:], whole)

    def add(self, addition: str, anchors: Sequence[str], label: str) -> None:
        for anchor in filter(None, map(str.strip, anchors)):
            for place, text in reversed(list(enumerate(self.texts))):
                if anchor in text:
                    before, _, after = text.rpartition(anchor)
                    self.texts[place] = f"{before}{anchor}\n{addition}{after}"
                    return
        if self.texts:
            last = max(range(len(self.texts)), key=lambda place: (self._roles[place] == "user", place))
            self.texts[last] += f"\n\n{label}:\n{addition}"

    def _copies(self, kept: str, whole: str) -> Iterator[tuple[int, int, int]]:
        shields = [part for part in (self._source, whole) if len(part.strip()) > len(kept.strip())]
        for place, text in reversed(list(enumerate(self.texts))):
            if copies := _occurrences(text, kept):
                covered = [span for part in shields for span in _occurrences(text, part)]
                for start, end in reversed(copies):
                    if text[start:end] != whole.strip() and not any(a <= start and end <= b for a, b in covered):
                        yield place, start, end


def _occurrences(text: str, part: str) -> list[tuple[int, int]]:
    """Where the text holds the part, as it is or spaced otherwise."""
    words = part.split()
    if not words or max(words, key=len) not in text:
        return []
    part = part.strip()
    pattern = re.escape(part) if part in text else r"\s+".join(map(re.escape, words))
    # A short remnant such as "no" must not be found inside another word.
    start, end = (r"(?:(?<!\w)|(?<=\\n))", r"(?!\w)") if len(part) < SHORT else ("", "")
    return [match.span() for match in re.finditer(start + pattern + end, text)]


def _longest_start(text: str, whole: str, least: int) -> int:
    starts = (match.start() for match in re.finditer(re.escape(whole[:least]), text))
    return max((shared_start(whole, text[at : at + len(whole)]) for at in starts), default=0)


def _end_of_cut(text: str, start: int, end: int, whole: str) -> int:
    """Past the marker after a remnant; or, where the middle was cut out, past the end that was kept too."""
    rest = whole[end - start :]
    if whole.startswith(text[start:end]) and len(rest) > SHORT:
        after = text[end : end + len(rest) + _LONGEST_MARKER]
        for found in re.finditer(re.escape(rest[-SHORT:]), after):
            tail = shared_start(rest[::-1], after[: found.end()][::-1])
            if found.end() - tail <= _LONGEST_MARKER and re.search(r"\.{3}|…|[\[(<]", after[: found.end() - tail]):
                return end + found.end()
    marker = _MARKER.match(text, end)
    return marker.end() if marker else end
