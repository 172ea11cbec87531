"""The `openai` client's chat completions, responses and completions, and so any compatible server.

Replies are read from the HTTP response as the client reads it. That covers `create`, `parse`, `stream` and the raw
forms alike, and leaves every object that the program gets as it was.
"""

import contextlib
import functools
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from handoff_trace.integrations.model_call import ModelCall
from handoff_trace.integrations.openai_replies import read_reply
from handoff_trace.integrations.window import window_attributes
from handoff_trace.record.calls import reply_attributes
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import current
from handoff_trace.spans import keys

_PATHS = ("/chat/completions", "/responses", "/completions")
_sending: ContextVar["_Call | None"] = ContextVar("handoff_trace.openai", default=None)


def install(module: ModuleType) -> None:
    sync, asynchronous = module.SyncAPIClient, module.AsyncAPIClient
    send, send_async = sync.request, asynchronous.request
    process, process_async = sync._process_response, asynchronous._process_response

    @functools.wraps(send)
    def request(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _begin(client, args, kwargs)):
            return send(client, *args, **kwargs)
        token = _sending.set(call)
        try:
            return call.run(send, client, *args, **kwargs)
        finally:
            _sending.reset(token)

    @functools.wraps(send_async)
    async def request_async(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _begin(client, args, kwargs)):
            return await send_async(client, *args, **kwargs)
        token = _sending.set(call)
        try:
            return await call.run_async(send_async, client, *args, **kwargs)
        finally:
            _sending.reset(token)

    @functools.wraps(process)
    def process_response(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if call := _sending.get():
            call.listen(kwargs.get("response"))
        return process(client, *args, **kwargs)

    @functools.wraps(process_async)
    async def process_response_async(client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if call := _sending.get():
            call.listen(kwargs.get("response"))
        return await process_async(client, *args, **kwargs)

    sync.request, asynchronous.request = request, request_async
    sync._process_response, asynchronous._process_response = process_response, process_response_async


@guarded
def _begin(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Call | None":
    parent = current()
    options = args[1] if len(args) > 1 else kwargs["options"]
    if not parent or options.method.lower() != "post" or str(options.url).partition("?")[0] not in _PATHS:
        return None
    body = {**(options.json_data or {}), **(options.extra_json or {})}
    return _Call(parent, client, {k: v for k, v in body.items() if type(v).__name__ not in ("NotGiven", "Omit")})


class _Call(ModelCall):
    def __init__(self, parent: Any, client: Any, request: dict[str, Any]) -> None:
        super().__init__(parent, request, "openai")
        self._client, self._request = client, request
        self._body: list[bytes] = []
        self._streaming = self._reading = False

    def returned(self, result: Any) -> Any:
        if self._streaming:
            self.may_be_abandoned()
        else:
            self.close()
        return result

    @guarded
    def listen(self, response: Any) -> None:
        if not self.target:
            return
        if hasattr(response, "_content"):
            self.yielded(response.content)
            return
        self._streaming = True
        for name in ("iter_bytes", "aiter_bytes", "close", "aclose"):
            setattr(response, name, functools.partial(getattr(self, f"_{name}"), getattr(response, name)))

    def gather(self, item: bytes) -> None:
        self._body.append(item)

    def attributes(self, complete: bool) -> dict[str, Any]:
        reply = read_reply(b"".join(self._body))
        attributes = reply_attributes(reply.choices, reply.input_tokens, reply.output_tokens)
        if reply.fingerprint == "fp_ollama":
            # This endpoint ignores `num_ctx`, so only the server knows the window.
            request = {name: value for name, value in self._request.items() if name != "options"}
            attributes |= window_attributes(self._client._client, self._client.base_url, request, reply.input_tokens)
            attributes[keys.PROVIDER] = "ollama"
        if reply.error and self.scope:
            self.scope.recording.recorder.tracer.fail(self.scope.span, reply.error)
        return attributes

    def _iter_bytes(self, original: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks = original(*args, **kwargs)
        while True:
            with self._read():
                chunk = next(chunks, None)
            if chunk is None:
                return self.close()
            self.yielded(chunk)
            yield chunk

    async def _aiter_bytes(self, original: Any, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        chunks = original(*args, **kwargs)
        while True:
            with self._read():
                chunk = await anext(chunks, None)
            if chunk is None:
                self.close()
                return
            self.yielded(chunk)
            yield chunk

    @contextlib.contextmanager
    def _read(self) -> Iterator[None]:
        """The response closes itself during its last read, before the last bytes are handed over."""
        self._reading = True
        try:
            yield
        except BaseException as error:
            self.close(error)
            raise
        finally:
            self._reading = False

    def _close(self, original: Any) -> None:
        if not self._reading:
            self.close(GeneratorExit())
        original()

    async def _aclose(self, original: Any) -> None:
        if not self._reading:
            self.close(GeneratorExit())
        await original()
