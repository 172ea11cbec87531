"""Driving the viewer by keys, and reading its screen as text."""

import asyncio
from contextlib import asynccontextmanager

from handoff_trace.results.settings import Settings
from handoff_tui.viewer.app import Viewer
from handoff_tui.viewer.layout.lines import plain
from handoff_tui.viewer.session import ViewerSession

SMALL, LARGE = (80, 24), (160, 48)
_PATIENCE = 90


def text_of(layout):
    return "\n".join(plain(layout.line(y)).rstrip() for y in range(layout.height))


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips)

    @property
    def cursor_line(self):
        pane = self.app.focused
        return next(text for y in range(pane.size.height) if (text := pane.render_line(y).text).startswith("›"))

    @property
    def notices(self):
        return " ".join(notification.message for notification in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def settle(self):
        """Until no job but the polling has been at work for two rounds of the message queues."""
        quiet = 0
        async with asyncio.timeout(_PATIENCE):
            while quiet < 2:
                await self.pilot.pause()
                working = [w for w in self.app.workers if not w.is_finished and w.name != "poll"]
                quiet = 0 if working else quiet + 1

    async def until(self, condition):
        """Wait for a text to be on the screen, or for a function to return true."""
        met = condition if callable(condition) else lambda: condition in self.text
        try:
            async with asyncio.timeout(_PATIENCE):
                while not met():
                    await self.pilot.pause()
        except TimeoutError:
            raise AssertionError(f"{condition!r} never came:\n{self.text}") from None


@asynccontextmanager
async def viewing(store, size=SMALL, config=None, settled=True, **options):
    app = Viewer(ViewerSession(store, config or Settings()), **options)
    async with app.run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.until(lambda: app.has_looked)
        if settled:
            await driver.settle()
        yield driver
