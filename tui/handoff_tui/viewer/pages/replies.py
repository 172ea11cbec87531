"""A call that is sent again: what is sent, and the two replies."""

from handoff_runners.recall import Recall, Recalled
from handoff_tui.viewer.layout.stacking import GAP, Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.text_diff import text_diff


def waiting(recall: Recall, model: str | None, width: int) -> Layout:
    asked = f"Waiting for {model or recall.model or 'the model'} at {recall.server}…"
    return spaced([paragraph(recall.how, width, "muted"), paragraph(asked, width, "accent")])


def replies(recall: Recall, recalled: Recalled, width: int) -> Layout:
    sides = Sides(width, collapsed=False)
    titles = sides.differing(
        lambda room: Wrapped([("  with the prompt as it was", "bold")], room),
        lambda room: Wrapped([("  with the text put back", "bold"), (f" · {recalled.model}", "muted")], room),
    )
    verdict = "The reply is the same." if recalled.before == recalled.after else "The reply changed."
    caveats = (hanging([("· ", "note")], [(caveat, "muted")], width) for caveat in recalled.caveats)
    top = Wrapped([(f"{verdict} ", "bold"), (recall.how, "muted")], width)
    return Stack([top, *caveats, GAP, titles, text_diff(recalled.before, recalled.after, sides)])
