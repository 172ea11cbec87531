"""The HTTP clients through which model calls pass, the templates of prompts, and the program's own OpenTelemetry."""

from handoff_trace.integrations.integration import Integration

INTEGRATIONS = (
    Integration("httpx", {"httpx": "http.httpx:install"}),
    Integration("httpx2", {"httpx2": "http.httpx:install"}),
    Integration("aiohttp", {"aiohttp.client": "http.aiohttp:install"}),
    Integration("requests", {"requests.sessions": "http.requests:install"}),
    Integration("botocore", {"botocore.endpoint": "http.botocore:install"}),
    Integration("urllib", {"urllib.request": "http.urllib:install"}),
    Integration(
        "dspy",
        {
            "dspy._vendor.lm15.transports._sync": "http.lm15:install",
            "dspy._vendor.lm15.transports._async": "http.lm15:install_async",
        },
    ),
    Integration("jinja2", {"jinja2.runtime": "jinja:install", "jinja2.environment": "jinja:install_wording"}),
    Integration(
        "unread model calls",
        {
            "http.client": "http.unread:install_http",
            "urllib3.connectionpool": "http.unread:install_urllib3",
            "websockets.client": "http.unread:install_websockets",
            "websocket._core": "http.unread:install_websocket_client",
            "pycurl": "http.unread:install_pycurl",
            "curl_cffi.curl": "http.unread:install_curl",
            "curl_cffi.aio": "http.unread:install_async_curl",
            "grpc._channel": "http.unread:install_grpc",
            "grpc.aio._channel": "http.unread:install_grpc",
        },
    ),
    Integration(
        "outbound requests",
        {
            "http.client": "outbound:install_http",
            "httpx._transports.default": "outbound:install_httpx",
            "httpx2._transports.default": "outbound:install_httpx",
            "aiohttp.connector": "outbound:install_aiohttp",
            "smtplib": "outbound:install_mail",
            "aiosmtplib.smtp": "outbound:install_async_mail",
        },
    ),
    Integration("opentelemetry-api", {"opentelemetry.trace": "otel_api:install"}, opentelemetry=True),
    Integration("opentelemetry-sdk", {"opentelemetry.sdk.trace": "otel_sdk:install"}, opentelemetry=True),
)
