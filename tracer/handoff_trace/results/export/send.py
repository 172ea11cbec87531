"""Sending stored runs to Jaeger or any OTLP endpoint."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

from handoff_trace.errors import ServiceError
from handoff_trace.otlp import marks
from handoff_trace.otlp.transport import Busy, Refused, Unavailable
from handoff_trace.otlp.transport.client import BATCH_BYTES, Client
from handoff_trace.otlp.transport.endpoint import Endpoint, resolve_endpoint
from handoff_trace.otlp.weight import batches
from handoff_trace.otlp.write.jaeger import service_name
from handoff_trace.phrases import counted
from handoff_trace.results.export.selection import Selection
from handoff_trace.results.run_info import RunInfo
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span

START_JAEGER = "docker run --rm -p 127.0.0.1:16686:16686 -p 127.0.0.1:4318:4318 jaegertracing/jaeger"
_UI_PORT = 16686


@dataclass(frozen=True, slots=True)
class Sent:
    spans: int
    endpoint: str
    # Where a Jaeger on the endpoint's host shows the first trace with a loss, or else the first trace.
    link: str
    # Its search for every trace with a loss; None when there is none.
    losses_link: str | None
    # What the endpoint said of spans that it took all the same.
    warning: str


def send(selection: Selection, url: str | None = None) -> Sent:
    """Raises ServiceError unless the endpoint took every span."""
    endpoint, runs = resolve_endpoint(url), selection.runs
    # A secret that a running program has come to know is masked in earlier spans by the fold.
    selection.store.fold(wait=5.0)
    examples: dict[str, Span] = {}

    def spans() -> Iterator[Span]:
        for trace in selection.traces(tag_losses=True):
            for span in trace:
                is_head = span.attributes.get(keys.KIND) == "run"
                examples.setdefault("head" if is_head else "lossy" if marks.LOSS in span.attributes else "sound", span)
                yield span

    total = sum(run.spans for run in runs)
    with closing(Client(endpoint)) as client:
        try:
            for batch in batches(spans(), BATCH_BYTES):
                client.send(batch)
        except Refused as error:
            advice = "The runs are still in the store."
            if isinstance(error, Busy):
                advice = f"It is busy, so try again later. {advice}"
            elif isinstance(error, Unavailable) and not client.accepted:
                advice = f"Check that it is running, or start Jaeger with `{START_JAEGER}`."
            raise ServiceError(f"{_took(endpoint, client.accepted, total)}: {error}. {advice}") from None
    if client.rejected:
        raise ServiceError(f"{_took(endpoint, client.accepted, total)} and rejected the rest: {client.rejection}.")
    ui = f"http://{f'[{endpoint.host}]' if ':' in endpoint.host else endpoint.host}:{_UI_PORT}"
    if lossy := examples.get("lossy"):
        link = f"{ui}/trace/{lossy.trace_id}?uiFind={marks.LOSS}"
        return Sent(client.accepted, str(endpoint), link, f"{ui}/search?{_search(lossy, runs)}", client.warning)
    first = examples.get("sound") or examples["head"]
    return Sent(client.accepted, str(endpoint), f"{ui}/trace/{first.trace_id}", None, client.warning)


def _took(endpoint: Endpoint, accepted: int, total: int) -> str:
    return f"{endpoint} took {f'only {accepted:,}' if accepted else 'none'} of {counted(total, 'span')}"


def _search(lossy: Span, runs: Sequence[RunInfo]) -> str:
    """Jaeger searches the last hour unless told otherwise, and spans keep their original times."""
    return urlencode(
        {
            "service": service_name(lossy),
            "tags": f'{{"{marks.LOSS}":"true"}}',
            "lookback": "custom",
            "start": min(run.start_ns for run in runs) // 1000,
            "end": max(run.last_ns for run in runs) // 1000 + 1,
        }
    )
