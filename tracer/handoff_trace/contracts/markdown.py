"""A contract for a Markdown document."""

import re
from collections.abc import Iterator, Sequence

from handoff_trace.contracts.contract import Checked, Contract
from handoff_trace.errors import InputError
from handoff_trace.spans.contract import Problem

_WRAPPED = re.compile(r"\A\s*```(?:markdown|md)[ \t]*\r?\n(.*)\n```\s*\Z", re.DOTALL | re.IGNORECASE)
_NUMBERING = re.compile(r"\A\d+(?:\.\d+)*[.)]\s+")
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w[^\s\u3040-\u30ff\u3400-\u9fff]*")


class MarkdownContract(Contract[str]):
    """The text opens with a `#` title, has a heading for each section, and keeps to a range of words."""

    def __init__(
        self,
        *,
        title: bool = True,
        sections: Sequence[str] = (),
        words: tuple[int, int] | None = None,
        name: str = "Markdown",
    ) -> None:
        if not isinstance(sections, list | tuple) or not all(isinstance(s, str) and s.strip() for s in sections):
            raise InputError(f'sections should be a list of headings, such as ["Summary"], not {sections!r}')
        if words is not None and not _is_range(words):
            raise InputError(f"words should be the least and the most, such as [900, 1100], not {words!r}")
        self.name = name
        self._title, self._sections, self._words = title, tuple(sections), words

    @property
    def prompt(self) -> str:
        rules = ["Reply with Markdown only."]
        if self._title:
            rules.append('Start with a title line that begins with "# ".')
        if self._sections:
            rules.append("Use these headings: " + ", ".join(f'"## {section}"' for section in self._sections) + ".")
        if self._words:
            rules.append(f"Write {self._words[0]} to {self._words[1]} words.")
        return " ".join(rules)

    def check(self, payload: object) -> Checked:
        if not isinstance(payload, str):
            return Checked(payload, (Problem("", f"the payload should be text, not {type(payload).__name__}"),))
        wrapped = _WRAPPED.match(payload)
        text = wrapped[1] if wrapped else payload
        return Checked(text, tuple(self._problems(text)))

    def _problems(self, text: str) -> Iterator[Problem]:
        from markdown_it import MarkdownIt

        tokens = MarkdownIt().parse(text)
        # The text that a reader sees: no markup and no link targets.
        visible = [
            "".join(" " if part.type.endswith("break") else part.content for part in token.children)
            if token.children
            else token.content
            for token in tokens
        ]
        titled = bool(tokens) and tokens[0].tag == "h1" and bool(visible[1].strip())
        if self._title and not titled:
            yield Problem("title", 'is missing: the first line should begin with "# "', missing=True)
        headings = {_heading(visible[i + 1]) for i, token in enumerate(tokens) if token.type == "heading_open"}
        for section in self._sections:
            if _heading(section) not in headings:
                yield Problem(section, f'is missing: add a section headed "## {section}"', missing=True)
        if self._words:
            count, (least, most) = len(_WORD.findall(" ".join(visible))), self._words
            if not least <= count <= most:
                yield Problem("", f"the text should have {least} to {most} words, not {count}")


def _is_range(words: object) -> bool:
    if not isinstance(words, list | tuple) or [type(limit) for limit in words] != [int, int]:
        return False
    return bool(0 <= words[0] <= words[1])


def _heading(text: str) -> str:
    return " ".join(_NUMBERING.sub("", text.strip()).rstrip(":").casefold().split())
