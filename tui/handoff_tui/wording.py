"""How numbers and users' text are spelled, alike in commands, screens and reports."""

import datetime
import math
import re
from pathlib import Path

from handoff_trace.phrases import counted

UNKNOWN = "unknown"

_SYMBOLS = (
    {code: chr(0x2400 + code) for code in range(32) if chr(code) not in "\n\t"}
    | {0x7F: "␡"}
    # C1 controls, line separators and direction overrides can all rearrange a terminal's text.
    | {
        code: f"\\u{code:04x}"
        for code in (*range(0x80, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000))
    }
)


def visible(text: str) -> str:
    """Text that is safe for a terminal: control characters other than newline and tab become symbols."""
    return text.translate(_SYMBOLS)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "␊").replace("\t", "␉")


def number(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def opening(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({counted(len(text) - most, 'more character')})"


def money(amount: float | None, currency: str) -> str:
    """To the cent, or to three figures where that says more. A currency in letters follows the amount."""
    if amount is None:
        return UNKNOWN
    places = max(2, 2 - math.floor(math.log10(amount))) if amount > 0 else 2
    whole, _, decimals = f"{amount:,.{places}f}".partition(".")
    figure = f"{whole}.{decimals.rstrip('0'):0<2}"
    return f"{figure} {currency}" if currency.isalpha() else f"{currency}{figure}"


def fraction(part: int | None, whole: int | None) -> str:
    return "–" if part is None or not whole else f"{part:,}/{whole:,}"


def percent(share: float) -> str:
    """Never 100% for less than all, nor 0% for more than none."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 1000:
        return f"{ms:.1f} ms" if ms < 10 else f"{ms:.0f} ms"
    return f"{ms / 1000:.1f} s" if ms < 600_000 else f"{ms / 60_000:.0f} min"


def moment(ns: int) -> str:
    """Local date and time, to the minute."""
    return datetime.datetime.fromtimestamp(ns / 1e9).strftime("%Y-%m-%d %H:%M")


def split_code(text: str) -> list[str]:
    """Plain text at the even places, and what stood between single backticks at the odd ones."""
    return re.split(r"(?<!`)`([^`]+)`(?!`)", text)


def short_source(source: str) -> str:
    """Relative to the working folder or to its package, where it lies in either."""
    path = Path(source)
    if "site-packages" in path.parts:
        return str(Path(*path.parts[path.parts.index("site-packages") + 1 :]))
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else source
