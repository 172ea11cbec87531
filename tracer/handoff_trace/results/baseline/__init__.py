"""A project's known losses, flow and accuracy, kept in a file, so that CI fails only on what is new or worse."""
