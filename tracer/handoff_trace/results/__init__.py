"""The one way to ask about a run. Start at `reader.Results`."""
