"""Telling a unit that was taken out of a text, such as its title or one labelled field, from a cut.

Only the text's layout counts, so the answer is the same in every language.
"""

import re

_LIST_ITEM = re.compile(r"\s*(?:[-*•]\s|(?:[^\W\d]+ )?\d+[.):])")
_NAME = r"[*#]* ?[^\W\d_][^\W\d]{0,24}(?: [^\W\d]+){0,2}\**[:：]\**"
_LABEL = re.compile(rf"^[ \t]*(?:{_NAME}|#+ |<\w+>)", re.MULTILINE)
_LABEL_LAST = re.compile(rf"(?:^|[.!?。] )[ \t]*{_NAME}\s*\Z", re.MULTILINE)
# A code fence or a tag, or the edge of a string in JSON or code.
_WRAPPER_LAST = re.compile(r"""(?:```\w*|</?\w+>|[{\[]\s*["']?|["']\s*:\s*["']?|[=(]\s*f?["']+)\s*\Z""")
_WRAPPER_NEXT = re.compile(r"""[\s.]*(?:["']*[\s)}\]]*(?:```|</?\w+>)|["']*\s*[)}\]]+\s*\Z)""")
_SENTENCE_MARK = re.compile(r"[.!?。！？]")
# A code block, perhaps under a line such as its file's name.
_BLOCK_FIRST = re.compile(r"\s*(?:[^\n]{1,80}\n)?```")
# Six words in a row, a sentence's end, or a script without spaces. A prefix has none, and is no longer than this.
_PROSE, _PREFIX = re.compile(r"(?:\b[^\W\d]++[ ,]++){6}|[^\W\d]{2}[.!?](?:\s|$)|[^\W\d\x00-\u052f]{12}"), 200
# A greeting, a title or a farewell is one line of at most this length.
_LINE = 150
# A field of more than this is a body of text in its own right; the bound also keeps the checks cheap.
_LONGEST = 20_000


def is_unit(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is a whole unit of the text, which programs take on purpose."""
    before, kept = text[max(start - 200, 0) : start], text[start : min(end, start + _LONGEST)]
    return (not before.strip() or _opens_unit(before, kept, start, end - start)) and ends_unit(text, start, end)


def ends_unit(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` stops where a unit does."""
    kept, after = text[start : min(end, start + _LONGEST)], text[end : end + 200]
    closes = not after.strip(" \t\r\n.") or _closes_unit(kept, after, len(text) - end, end - start)
    return closes or (start == 0 and _is_title(kept, after))


def is_listing(text: str) -> bool:
    """Whether it is a label with a list of sentences under it."""
    label, _, rest = text.lstrip(" \t\r\n.").partition("\n")
    item = rest.partition("\n")[0]
    return bool(_LABEL.match(label) and _LIST_ITEM.match(item)) and not is_prefix(item)


def is_prefix(text: str) -> bool:
    """Whether it is short and no prose, as a log's time and host, an id or a diff's header is."""
    return len(text) <= _PREFIX and not _PROSE.search(text)


def without_farewell(text: str) -> str:
    """Without a short last line that a blank line or a list's end sets apart, such as an offer to do more."""
    body, _, last = text.rstrip().rpartition("\n")
    before = body.rpartition("\n")[2]
    is_apart = not before.strip() or _LIST_ITEM.match(before)
    return body if body and is_apart and len(last) <= _LINE and not _LIST_ITEM.match(last) else text


def _opens_unit(before: str, kept: str, skipped: int, length: int) -> bool:
    """It follows a code fence or tag, its label, or one opening line that is set apart, or starts with its label."""
    if _WRAPPER_LAST.search(before) or kept.lstrip().startswith(("{", '["', "[{")):
        return True
    line = before.rpartition("\n")[2]
    opens_a_line = not any(map(str.isalnum, line))
    if opens_a_line and (_BLOCK_FIRST.match(kept) or _is_a_header(before, line + kept, skipped)):
        return True
    if _LABEL_LAST.search(before) and not _LIST_ITEM.match(line):
        # The last turn of a transcript is labelled too, but like the turns before it.
        return not line.strip() or before.count(line.strip()) == 1
    if not line.strip() and len(labels := _LABEL.findall(kept)) == 1 and kept.startswith(labels[0]):
        return labels[0] not in before
    if (bullet := _LIST_ITEM.match(line)) and not line[bullet.end() :].strip():
        before = before.removesuffix(line)
    opening = before.strip()
    set_apart = opening.endswith((":", "：")) or before[len(before.rstrip()) :].count("\n") > 1
    return set_apart and skipped <= _LINE and "\n" not in opening and skipped < length / 2


def _is_a_header(before: str, kept: str, skipped: int) -> bool:
    """As against the first items of a list, or the first lines of a log."""
    is_alike = _LIST_ITEM.match(kept) or _LABEL.match(kept) or before.strip().count("\n") > 1
    return skipped <= _PREFIX and is_prefix(before) and not is_alike


def _closes_unit(kept: str, after: str, remaining: int, length: int) -> bool:
    """A fence or tag follows it, or another field's label, or one closing line that is set apart."""
    if _WRAPPER_NEXT.match(after):
        return True
    rest = after.lstrip(".!?。").lstrip(" \t")
    if rest[:1] not in ("\r", "\n") and not kept.endswith("\n"):
        return False
    closing = rest.strip()
    if (label := _LABEL.match(closing)) and not _LIST_ITEM.match(closing):
        own = _LABEL.findall(kept)
        return len(own) <= 1 and label[0] not in own
    set_apart = (kept[len(kept.rstrip()) :] + rest[: len(rest) - len(rest.lstrip())]).count("\n") > 1
    return set_apart and remaining <= _LINE and "\n" not in closing and remaining < length / 4


def _is_title(kept: str, after: str) -> bool:
    line_end = re.match(r"""[*"' \t]*\r?\n""", after)
    if not line_end or "\n" in kept.strip() or len(kept) > _LINE or _LIST_ITEM.match(kept):
        return False
    if kept.lstrip().startswith(("#", "**")):
        return True
    following = after[line_end.end() :].partition("\n")[0].strip()
    # One unpunctuated line among others like it is an item, not a title.
    like_the_next = following and not _LIST_ITEM.match(following) and not _SENTENCE_MARK.search(following)
    return not kept.rstrip().endswith((".", ":", "。")) and not like_the_next
