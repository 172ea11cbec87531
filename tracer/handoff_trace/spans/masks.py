"""The characters that stand for a secret's in a stored span."""

import re

FIRST_GLYPH, GLYPHS = 0x2880, 128
_AS_LETTERS = dict.fromkeys(range(FIRST_GLYPH, FIRST_GLYPH + GLYPHS), "x")
_GLYPH = f"[{chr(FIRST_GLYPH)}-{chr(FIRST_GLYPH + GLYPHS - 1)}]"
# A search is several times as fast as with `+`, since it skips to the first character.
MASK = re.compile(f"{_GLYPH}{_GLYPH}*")


def is_alnum(text: str) -> bool:
    """`str.isalnum`, with a mask read as the letters that it hides: a cut through one is a cut through a word."""
    return text.translate(_AS_LETTERS).isalnum()


def count_masks(text: str) -> int:
    if text.isascii():
        return 0
    # Finding the stretch that is not ASCII takes a fifth of the time that the pattern needs to pass over the rest.
    plain = text.encode("ascii", "replace")
    return len(MASK.findall(text, plain.find(b"?"), plain.rfind(b"?") + 1))


def holds_mask(payload: object) -> bool:
    """Whether some text or key in a stored payload is masked, so that it is not what the program had."""
    if isinstance(payload, dict):
        return any(map(holds_mask, payload)) or any(map(holds_mask, payload.values()))
    if isinstance(payload, list | tuple):
        return any(map(holds_mask, payload))
    return isinstance(payload, str) and count_masks(payload) > 0
