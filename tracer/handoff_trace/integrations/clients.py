"""The HTTP clients through which model calls pass, and the program's own OpenTelemetry."""

from handoff_trace.integrations.integration import Integration

INTEGRATIONS = (
    Integration("httpx", {"httpx": "http.httpx:install"}),
    Integration("httpx2", {"httpx2": "http.httpx:install"}),
    Integration("aiohttp", {"aiohttp.client": "http.aiohttp:install"}),
    Integration("requests", {"requests.sessions": "http.requests:install"}),
    Integration("botocore", {"botocore.endpoint": "http.botocore:install"}),
    Integration("opentelemetry-api", {"opentelemetry.trace": "otel_api:install"}, opentelemetry=True),
    Integration("opentelemetry-sdk", {"opentelemetry.sdk.trace": "otel_sdk:install"}, opentelemetry=True),
)
