"""A model call as a framework's own hook sees it, for models that use no HTTP."""

import time
from typing import Any, cast

from handoff_trace.providers.api import ModelReply
from handoff_trace.record.callers.call_scope import CallScope
from handoff_trace.record.calls import is_call, start_call
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Recording, Scope
from handoff_trace.spans import keys


class ModelCall(Watch):
    """Subclasses gather the reply. If the call turns out to use HTTP, what passed there is recorded instead."""

    def __init__(self, parent: Scope | Recording | None, request: object, provider: str | None) -> None:
        self._call = start_call(parent, request, provider, "hook") if parent and not is_call(parent) else None
        super().__init__(self._call)
        self._last_ns: int | None = None

    def gather(self, item: Any) -> None:
        """Take the response, or one more piece of it."""
        raise NotImplementedError

    def reply(self) -> ModelReply:
        """What is known of the reply."""
        return cast(ModelReply, self.attributes(True))  # type: ignore[attr-defined]

    def returned(self, result: Any) -> Any:
        self.yielded(result)
        self.close()
        return result

    @guarded
    def yielded(self, item: Any) -> None:
        if self._call:
            self._last_ns = time.time_ns()
            if not self._call.has_request:
                self.gather(item)

    def finish(self, error: BaseException | None) -> None:
        if self._call:
            if not self._call.has_request:
                self._record(self._call, error)
            # A stream that is dropped may be closed long after its last piece.
            self._call.end(error, self._last_ns if error is None or isinstance(error, GeneratorExit) else None)

    @guarded
    def _record(self, call: CallScope, error: BaseException | None) -> None:
        call.answered(reply := self.reply())
        if isinstance(error, GeneratorExit) and not any(each["finish_reason"] for each in reply.choices):
            call.set({keys.LLM_ABANDONED: True})
