"""From fates to findings, a file for each kind."""
