"""OpenTelemetry in and out: importing files, receiving spans live, and exporting runs."""
