"""One call to a model, as every client integration records it."""

import time
from typing import Any, ClassVar
from weakref import WeakSet

from handoff_trace.integrations.foreign import is_recording_a_call
from handoff_trace.record.calls import is_call, request_attributes, start_call
from handoff_trace.record.guard import guarded
from handoff_trace.record.relay import Watch
from handoff_trace.record.scope import Recording, Scope
from handoff_trace.spans import keys

# Calls recorded from above their client, which knows better what was sent.
_from_above: WeakSet[Scope] = WeakSet()


class ModelCall(Watch):
    """Subclasses gather the reply. A call inside another is not counted: at most, it adds what it knows to that one."""

    # Whether this layer sees the request as the server gets it.
    on_the_wire: ClassVar[bool] = True

    def __init__(self, parent: Scope | Recording | None, request: object, provider: str | None) -> None:
        if parent and is_recording_a_call():
            parent = None
        nested = parent is not None and is_call(parent)
        super().__init__(start_call(parent, request, provider) if parent and not nested else None)
        self._last_ns: int | None = None
        # The span that gets the reply.
        self.target = self.scope
        if self.scope and not self.on_the_wire:
            _from_above.add(self.scope)
        elif isinstance(parent, Scope) and nested and self.on_the_wire and parent in _from_above:
            self.target = parent
            self._describe(parent, request)

    def gather(self, item: Any) -> None:
        """Take the response, or one more piece of it."""
        raise NotImplementedError

    def attributes(self, complete: bool) -> dict[str, Any]:
        """What is known of the reply. It is `complete` if the server had no more to send."""
        raise NotImplementedError

    def returned(self, result: Any) -> Any:
        self.yielded(result)
        self.close()
        return result

    @guarded
    def yielded(self, item: Any) -> None:
        if self.target:
            self._last_ns = time.time_ns()
            self.gather(item)

    def close(self, error: BaseException | None = None) -> None:
        target, self.target = self.target, None
        if target:
            self._record(target, error)
        super().close(error)

    def finish(self, error: BaseException | None) -> None:
        if self.scope:
            # A stream that is dropped may be closed long after its last piece.
            self.scope.end(error, self._last_ns if error is None or isinstance(error, GeneratorExit) else None)

    @guarded
    def _describe(self, scope: Scope, request: object) -> None:
        scope.set(request_attributes(request))

    @guarded
    def _record(self, target: Scope, error: BaseException | None) -> None:
        attributes = self.attributes(complete=error is None)
        if isinstance(error, GeneratorExit) and not attributes.get(keys.FINISH_REASONS):
            attributes[keys.LLM_ABANDONED] = True
        target.set(attributes)
