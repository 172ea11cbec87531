"""A reader for the files of each tracing tool. Payloads keep the attribute names that the tool gives them in OTLP."""
