"""The losses and accuracy that a project lives with, kept in a file, so that CI fails only on what is new or worse."""
