"""A call that is sent again: what is sent, and the two replies."""

from handoff_runners.resend import Resend, Resent
from handoff_tui.viewer.layout.stacking import GAP, Layout, Stack, spaced
from handoff_tui.viewer.layout.wrapping import Wrapped, hanging, paragraph
from handoff_tui.viewer.pages.sides import Sides
from handoff_tui.viewer.pages.text_diff import text_diff


def waiting(resend: Resend, model: str | None, width: int) -> Layout:
    asked = f"Waiting for {model or resend.model or 'the model'} at {resend.server}…"
    return spaced([paragraph(resend.how, width, "muted"), paragraph(asked, width, "accent")])


def replies(resend: Resend, resent: Resent, width: int) -> Layout:
    sides = Sides(width, collapsed=False)
    titles = sides.differing(
        lambda room: Wrapped([("  with the prompt as it was", "bold")], room),
        lambda room: Wrapped([("  with the text put back", "bold"), (f" · {resent.model}", "muted")], room),
    )
    verdict = "The reply is the same." if resent.before == resent.after else "The reply changed."
    caveats = (hanging([("· ", "note")], [(caveat, "muted")], width) for caveat in resent.caveats)
    top = Wrapped([(f"{verdict} ", "bold"), (resend.how, "muted")], width)
    return Stack([top, *caveats, GAP, titles, text_diff(resent.before, resent.after, sides)])
