"""botocore, and so boto3. A request is edited before it is signed."""

import functools
import importlib
from types import ModuleType
from typing import Any

from handoff_trace.integrations.http.exchange import begin
from handoff_trace.integrations.http.urllib3 import listen, served_response

# Where a request keeps its exchange between being made and being sent. Each attempt makes a request anew.
_EXCHANGE = "_handoff_trace_exchange"


def install(module: ModuleType) -> None:
    create, send = module.Endpoint.create_request, module.Endpoint._send
    response_class = importlib.import_module("botocore.awsrequest").AWSResponse

    @functools.wraps(create)
    def creating(endpoint: Any, params: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        content = params["body"] if isinstance(params.get("body"), bytes | str) else None
        if not (exchange := begin(params["method"], params["url"], lambda: content, None)):
            return create(endpoint, params, *args, **kwargs)
        request = create(endpoint, params | {"body": exchange.edited or content}, *args, **kwargs)
        setattr(request, _EXCHANGE, exchange)
        return request

    @functools.wraps(send)
    def sending(endpoint: Any, request: Any) -> Any:
        if not (exchange := getattr(request, _EXCHANGE, None)):
            return send(endpoint, request)
        with exchange as attempt:
            if not exchange.served:
                response = send(endpoint, request)
                if exchange.screens:
                    exchange.screen(response.status_code, response.headers.get("content-type", ""), response.content)
            if exchange.served:
                raw = served_response(exchange.served)
                response = response_class(request.url, raw.status, raw.headers, raw)
        listen(attempt, response.status_code, response._content, response.raw)
        return response

    module.Endpoint.create_request, module.Endpoint._send = creating, sending
