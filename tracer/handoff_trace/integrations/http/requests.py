"""requests, with which programs call a model's API by hand, and Google's client calls Vertex AI."""

import functools
from types import ModuleType
from typing import Any

from handoff_trace.integrations.http.exchange import begin
from handoff_trace.integrations.http.urllib3 import listen, served_response


def install(sessions: ModuleType) -> None:
    send = sessions.Session.send

    @functools.wraps(send)
    def sending(session: Any, request: Any, **options: Any) -> Any:
        content = getattr(request, "body", None)
        readable = content if isinstance(content, bytes | str) else None
        if not (exchange := begin(request.method or "", request.url, lambda: readable, lambda: request.headers)):
            return send(session, request, **options)
        if exchange.edited:
            request = request.copy()
            request.prepare_body(exchange.edited, None)
            request.headers.update(exchange.edited_headers)
        with exchange as attempt:
            if not exchange.served:
                response = send(session, request, **options)
                if exchange.screens:
                    exchange.screen(response.status_code, response.headers.get("content-type", ""), response.content)
            if exchange.served:
                response = sessions.HTTPAdapter().build_response(request, served_response(exchange.served))
                if not options.get("stream"):
                    _ = response.content
        listen(attempt, response.status_code, response._content, response.raw)
        return response

    sessions.Session.send = sending
