"""The `n` and `N` keys. Presses during a search are counted, so that each of them moves one loss."""

from collections.abc import Callable

from handoff_tui.viewer.background import Background
from handoff_tui.viewer.losses import Loss, LossFinder, Position
from handoff_tui.viewer.screens.base import ViewerScreen
from handoff_tui.viewer.screens.runs import RunsScreen


class LossKeys:
    def __init__(self, home: RunsScreen, front: Callable[[], ViewerScreen]) -> None:
        self.is_looking = False
        self._home, self._front = home, front
        self._finder = LossFinder(home.session)
        self._searches = Background(home, self._stop)
        self._steps = 0

    def move(self, start: Position, direction: int) -> None:
        self._steps += direction
        if not self.is_looking:
            self._search(start)

    def _search(self, start: Position) -> None:
        direction, origin = 1 if self._steps > 0 else -1, self._home.app.screen
        self._steps -= direction
        run_ids = [row.run.id for row in self._home.runs.items]
        self.is_looking = True
        self._front().repaint_bars()
        self._searches.run(lambda: self._finder.step(start, direction, run_ids), lambda loss: self._found(loss, origin))

    def _found(self, loss: Loss | None, origin: object) -> None:
        if loss is None:
            self._stop("No loss was found in the listed runs.")
        elif self._home.app.screen is not origin:
            # The user has gone elsewhere meanwhile, and is not pulled back.
            self._stop()
        else:
            self._home.viewer.show_diff(loss.analysis, loss.handoff)
            if self._steps:
                self._search(loss.position)
            else:
                self._stop("That was the last loss, so the search began again." if loss.wrapped else "")

    def _stop(self, message: str = "") -> None:
        self._steps, self.is_looking = 0, False
        self._front().repaint_bars()
        if message:
            self._home.viewer.say(message)
