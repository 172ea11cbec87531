"""Replies that an earlier run already paid for."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from handoff_runners.models.replay_file import Line
from handoff_runners.models.source import Place, Reply, Request, Source, request_key


class Reusing(Source):
    """Serves a task's unchanged requests from earlier calls, and passes the rest on, remembering their replies."""

    def __init__(self, source: Source, earlier: Iterable[Line] = ()) -> None:
        self._source = source
        self.provider, self.replayed = source.provider, source.replayed
        self._replies: dict[tuple[str, str], list[Reply]] = {}
        self._turns: dict[tuple[str, str], int] = {}
        self._lock = threading.Lock()
        self.reused = self.passed_on = 0
        self.remember(earlier)

    def remember(self, lines: Iterable[Line]) -> None:
        """Take in one run's calls. Where it repeated a request, as a retry does, its replies are kept in order."""
        run: dict[tuple[str, str], list[Reply]] = {}
        for line in lines:
            if line.request is not None:
                key = line.task, request_key({**line.request, "model": line.model})
                run.setdefault(key, []).append(line.reply)
        for key, replies in run.items():
            known = self._replies.setdefault(key, [])
            known += replies[len(known) :]

    def default_model(self, place: Place | None = None) -> str | None:
        return self._source.default_model(place)

    def prepare(self, models: set[str]) -> None:
        self._source.prepare(models)

    def start_run(self) -> None:
        self._turns.clear()
        self._source.start_run()

    def answer(self, request: Request, place: Place) -> Reply:
        key = place.task, request_key(request)
        if reply := self._earlier(key):
            return reply
        return self._keep(key, self._source.answer(request, place))

    def recorded(self, request: Request, place: Place) -> Reply | None:
        if reply := self._earlier((place.task, request_key(request))):
            return reply
        reply = self._source.recorded(request, place)
        with self._lock:
            self.passed_on += 1
        return reply

    def _earlier(self, key: tuple[str, str]) -> Reply | None:
        with self._lock:
            replies, turn = self._replies.get(key, []), self._turns.get(key, 0)
            self._turns[key] = turn + 1
            if turn >= len(replies):
                return None
            self.reused += 1
            return replace(replies[turn], served="reuse")

    def _keep(self, key: tuple[str, str], reply: Reply) -> Reply:
        with self._lock:
            self._replies.setdefault(key, []).append(reply)
            self.passed_on += 1
        return reply
