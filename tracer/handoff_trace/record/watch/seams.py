"""The places in a message at which one of the program's own strings begins or ends.

`f"Write a poem about {topic}"` has one before the topic. A later prompt that has only the topic was not cut there.
"""

import re
from typing import Any

# A string is known by this many characters at each end, and is sought this far from each end of a message.
_END, _NEAR = 12, 2000
_MOST_MESSAGES = 4
_FIELD = re.compile(r"\{[\w.]*\}|%s")
_starts: set[str] = set()
_ends: set[str] = set()


def note_string(string: str) -> None:
    for stretch in map(str.strip, _FIELD.split(string)) if " " in string else ():
        if len(stretch) >= _END:
            _starts.add(stretch[:_END])
            _ends.add(stretch[-_END:])


def seams_in(messages: list[Any]) -> list[str]:
    """The value of LLM_SEAMS. It holds no text, which could be a part of a secret."""
    written = (
        each["parts"] for each in messages[-_MOST_MESSAGES:] if _starts and each.get("role") in ("user", "system")
    )
    texts = (parts[0].get("content") for parts in written if len(parts) == 1)
    found = ((len(text), _places(text)) for text in texts if type(text) is str)
    return [" ".join(map(str, (length, *places))) for length, places in found if places]


def _places(text: str) -> list[int]:
    last = len(text) - _END
    near_start = range(min(last + 1, _NEAR))
    near_end = range(max(last - _NEAR, len(near_start)), last + 1)
    stretches = {at: text[at : at + _END] for at in (*near_start, *near_end)}
    starts = [at for at, stretch in stretches.items() if stretch in _starts and at]
    return sorted(starts + [at + _END for at, stretch in stretches.items() if stretch in _ends and at < last])
