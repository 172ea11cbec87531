"""The characters that stand for a secret's in a stored span."""

FIRST_GLYPH, GLYPHS = 0x2880, 128
_AS_LETTERS = dict.fromkeys(range(FIRST_GLYPH, FIRST_GLYPH + GLYPHS), "x")


def is_alnum(text: str) -> bool:
    """`str.isalnum`, with a mask read as the letters that it hides: a cut through one is a cut through a word."""
    return text.translate(_AS_LETTERS).isalnum()
