"""Masking secrets in spans, so that the store holds none and every diff stays what it was."""
