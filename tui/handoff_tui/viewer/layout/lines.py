"""A line is a list of pieces, each a text with the roles that the theme paints it by. Text is never read as markup."""

from rich.cells import cell_len, set_cell_size

from handoff_tui.wording import one_line

# The roles are separated by spaces, such as "loss bold".
Styled = tuple[str, str]
Line = list[Styled]


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def plain(line: Line) -> str:
    return "".join(text for text, _ in line)


def label(text: str, role: str = "", longest: int = 400) -> Styled:
    """A user's text as a piece of one line."""
    return one_line(text if len(text) <= longest else f"{text[:longest]}…"), role


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """The line at exactly this width: padded, or ended with an ellipsis."""
    spare = width - width_of(line)
    if spare >= 0:
        return [(" " * spare, ""), *line] if right else [*line, (" " * spare, "")]
    fitted: Line = []
    room = width - 1
    for text, role in line:
        if cell_len(text) > room:
            return [*fitted, (set_cell_size(text, room) + "…", role)] if room >= 0 else []
        fitted.append((text, role))
        room -= cell_len(text)
    return fitted


def joined(parts: list[Line], separator: Styled = (" · ", "muted")) -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [separator, *part] if line else part
    return line


def bar(share: float | None, width: int, role: str = "accent") -> Line:
    """A gauge. Its two parts differ in weight as well as colour, and anything above nothing shows."""
    if share is None:
        return [(" " * width, "")]
    full = min(max(round(share * width), share > 0), width - (share < 1))
    return [("━" * full, role), ("─" * (width - full), "faint")]
