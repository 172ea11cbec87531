"""OTLP/gRPC."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from handoff_trace.otlp import limits
from handoff_trace.otlp.receiver.intake import NO_TOKEN, RETRY_SECONDS, Intake, Refusal
from handoff_trace.otlp.transport.over_grpc import SERVICE, quiet_start

_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


def grpc_code(refusal: Refusal) -> grpc.StatusCode:
    return _CODES.get(refusal.status, grpc.StatusCode.INVALID_ARGUMENT)


class GrpcServer(grpc.GenericRpcHandler):
    def __init__(self, intake: Intake, address: str) -> None:
        """Raises RuntimeError if the address cannot be bound."""
        self._intake = intake
        # Calls beyond these wait unread, so gRPC's flow control holds their senders back.
        self._workers = ThreadPoolExecutor(4, "handoff-trace-grpc")
        # By default gRPC shares a port that is in use, and would split the spans between two stores.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", limits.REQUEST_BYTES)]
        with quiet_start():
            self._server = grpc.server(self._workers, [self], options=options)
        self.port = self._server.add_insecure_port(address)
        self._server.start()

    def stop(self) -> None:
        self._server.stop(grace=3).wait()
        self._workers.shutdown()

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if handler_call_details.method != f"/{SERVICE}/Export":
            return None
        if self._intake.admits(str(dict(handler_call_details.invocation_metadata).get("authorization", ""))):
            return grpc.unary_unary_rpc_method_handler(self._export)
        # As a stream, so that the stranger's message is never read.
        return grpc.stream_unary_rpc_method_handler(self._turn_away)

    def _export(self, body: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            with self._intake.room() as claim:
                claim(len(body))
                return self._intake.accept(body).SerializeToString()
        except Refusal as refusal:
            return self._refuse(refusal, context)

    def _turn_away(self, _: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        return self._refuse(Refusal(401, NO_TOKEN), context)

    def _refuse(self, refusal: Refusal, context: grpc.ServicerContext) -> bytes:
        code = grpc_code(refusal)
        self._intake.report(f"Refused a gRPC request with {code.name}: {refusal}.")
        if code is grpc.StatusCode.UNAVAILABLE:
            status = Status(code=code.value[0], message=str(refusal))
            status.details.add().Pack(RetryInfo(retry_delay={"seconds": RETRY_SECONDS}))
            context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
        context.abort(code, str(refusal))
