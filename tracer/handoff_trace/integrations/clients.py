"""The HTTP clients through which model calls pass, and the program's own OpenTelemetry."""

from handoff_trace.integrations.integration import Integration

INTEGRATIONS = (
    Integration("ollama", {"ollama._client": "ollama:install"}),
    Integration("openai", {"openai._base_client": "openai:install"}),
    Integration("opentelemetry-api", {"opentelemetry.trace": "otel_api:install"}, opentelemetry=True),
    Integration("opentelemetry-sdk", {"opentelemetry.sdk.trace": "otel_sdk:install"}, opentelemetry=True),
)
