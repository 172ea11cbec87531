"""Delivering spans to an OTLP endpoint. The SDK's exporters are not used: they hide partial success and its cause."""
