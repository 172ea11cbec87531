"""The `n` and `N` keys. Presses during a search are counted, so that each of them moves one loss."""

from typing import TYPE_CHECKING

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.losses import Loss, LossFinder, Position
from handoff_tui.viewer.pages.handoff import Passage

if TYPE_CHECKING:
    from handoff_tui.viewer.app import Viewer


class Seeker:
    def __init__(self, viewer: "Viewer") -> None:
        self.is_looking = False
        self._viewer = viewer
        self._finder = LossFinder(viewer.session)
        self._searches = Background(viewer, self._stop)
        self._steps = 0

    def move(self, start: Position, direction: int) -> None:
        self._steps += direction
        if not self.is_looking:
            self._search(start)

    def _search(self, start: Position) -> None:
        direction, origin = 1 if self._steps > 0 else -1, self._viewer.screen
        self._steps -= direction
        run_ids = [row.run.info.id for row in self._viewer.home.runs.items]
        self.is_looking = True
        self._viewer.front.repaint_bars()
        self._searches.run(lambda: self._finder.step(start, direction, run_ids), lambda loss: self._found(loss, origin))

    def _found(self, loss: Loss | None, origin: object) -> None:
        if loss is None:
            self._stop("No losses in the listed runs.")
        elif self._viewer.screen is not origin:
            # The user has gone elsewhere meanwhile, and is not pulled back.
            self._stop()
        else:
            self._viewer.show_diff(Passage(loss.analysis, loss.handoff))
            if self._steps:
                self._search(Position(loss.analysis.trace.run_id, loss.analysis.trace.id, loss.handoff.id))
            else:
                self._stop("That was the last loss, so the search began again." if loss.wrapped else "")

    def _stop(self, message: str = "") -> None:
        self._steps, self.is_looking = 0, False
        self._viewer.front.repaint_bars()
        if message:
            self._viewer.say(message)
