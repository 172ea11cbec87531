"""From stored spans to findings, accuracy, tokens and latency. It knows no framework and needs no model."""
