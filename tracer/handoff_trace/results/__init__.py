"""The one way to ask about a run."""
