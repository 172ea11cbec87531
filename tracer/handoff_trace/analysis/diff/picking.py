"""Telling a part that was picked out of a text, such as its title or one labelled field, from a cut."""

import re

_LIST_ITEM = re.compile(r"\s*(?:[-*•]\s|\d+[.):]|step \d)", re.IGNORECASE)
_HEADING = re.compile(r"\s*(?:#+ |\*\*|(?:title|subject|headline):)", re.IGNORECASE)
_LABEL = re.compile(r"^[ \t]*(?:[*#]* ?[^\W\d_][^\W\d]*(?: [^\W\d]+){0,2}\**:|#+ |<\w+>)", re.MULTILINE)
_WRAPPER_END = re.compile(r"(?:```\w*|</?\w+>|(?:answer|result|verdict|output)\**:\**)\s*\Z", re.IGNORECASE)
_WRAPPER_START = re.compile(r"\s*(?:```|</?\w+>)")
_GREETING = re.compile(
    r"\s*(?:sure|certainly|of course|okay|absolutely|great|here(?: is|'s| are))\b.{0,120}\n\s*\Z", re.I
)
_FAREWELL = re.compile(r"\W*\n\s*(?:let me know|(?:i )?hope th|feel free|(?:best|kind) regards)[\s\S]{0,120}\Z", re.I)
# A field of more than this is a body of text in its own right; the bound also keeps the checks cheap.
_LONGEST = 20_000


def is_picked(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is a whole unit of the text that programs take on purpose."""
    before, after = text[max(start - 200, 0) : start], text[end : end + 200]
    kept = text[start : min(end, start + _LONGEST)]
    if _WRAPPER_END.search(before) and (not after.strip() or _WRAPPER_START.match(after.lstrip("."))):
        return True
    if start == 0:
        return bool(_FAREWELL.match(after)) or _is_title(kept, after) or _is_first_field(kept, after)
    if after.strip():
        return False
    if start < 200 and _GREETING.match(before):
        return True
    # A model's "Here is the plan:" before the plan, or a title before the body.
    if (
        start < 120
        and "\n" not in before.strip()
        and (before.rstrip().endswith(":") or _is_title(before.strip(), "\n\n"))
    ):
        return before.rstrip(" ").endswith(("\n", ":"))
    line = before.rpartition("\n")[2]
    labels = _LABEL.findall(line + kept)
    return len(labels) == 1 and (line + kept).startswith(labels[0]) and len(line.strip()) <= len(labels[0]) + 2


def _is_title(kept: str, after: str) -> bool:
    line_end = re.match(r"""[*"' \t]*\r?\n""", after)
    if not line_end or "\n" in kept.strip() or len(kept) > 150 or _LIST_ITEM.match(kept):
        return False
    if _HEADING.match(kept):
        return True
    following = after[line_end.end() :].partition("\n")[0].strip()
    # One unpunctuated line among others like it is an item, not a title.
    like_the_next = following and not _LIST_ITEM.match(following) and not re.search(r"[.!?]", following)
    return not kept.rstrip().endswith((".", ":", "。")) and not like_the_next


def _is_first_field(kept: str, after: str) -> bool:
    rest = after.lstrip(".!?").lstrip(" \t")
    if _WRAPPER_START.match(rest):
        return True
    label = _LABEL.match(rest.lstrip("\r\n")) if rest[:1] in ("\r", "\n") else None
    own = _LABEL.findall(kept)
    return label is not None and len(own) <= 1 and label[0] not in own
