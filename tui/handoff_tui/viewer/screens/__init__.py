"""One screen per file: its keys, its panes and what it asks of the session."""
