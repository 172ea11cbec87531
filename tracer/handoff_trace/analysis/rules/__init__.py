"""From gaps to findings: `table` decides each gap, `wording` says it, and `judge` applies both."""
